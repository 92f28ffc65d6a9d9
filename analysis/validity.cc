#include "analysis/validity.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analysis/headroom.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

// Looks at one workload alone, or together with the others.
class Inspector {
 public:
  Inspector(const Plan& plan, const WorkloadPlan& workload, const Series& series,
            std::string_view condition, Diagnosis& diagnosis)
      : plan_(plan),
        workload_(workload),
        series_(series),
        subject_(fmt::format("{} {}", workload.name, condition)),
        diagnosis_(diagnosis) {}

  void wrong_sums() const {
    const auto seen_on = ranks_where(&Counters::wrong, [](double wrong) { return wrong > 0; });
    if (!seen_on.empty()) {
      add("wrong_sum", {},
          fmt::format("{} came out wrong, seen on {}",
                      count_of(series_.total(&Counters::wrong), "element"), list_briefly(seen_on)),
          "data is damaged between or within hosts, where no checksum sees it; halve the host list "
          "until the fault is found");
    }
  }

  void unfinished() const {
    const auto undrained =
        ranks_where(&Counters::drained, [&](double drained) { return drained < phases(); });
    const auto unverified =
        ranks_where(&Counters::verified, [&](double verified) { return verified < phases(); });
    const std::string deadline = format_duration(plan_.timing.deadline);
    constexpr std::string_view kAdvice =
        "look for a starved class or a stalled link; if it is merely slow, raise plan.deadline";
    if (series_.unfinished() > 0 && !series_.overloaded()) {
      add("unfinished", {},
          fmt::format("{} of {} had not finished {} after the phase, so times are lower bounds",
                      series_.unfinished(), count_of(series_.count(), "sample"), deadline),
          kAdvice);
    } else if (!undrained.empty()) {
      add("unfinished", {},
          fmt::format("data was still in flight on {}, {} after the load stopped",
                      list_briefly(undrained), deadline),
          kAdvice);
    } else if (workload_.collective() != nullptr && !unverified.empty()) {
      add("unfinished", {},
          fmt::format("a phase's sums were still unchecked {} after it", deadline), kAdvice);
    }
  }

  void overloaded() const {
    if (series_.overloaded()) {
      add("overloaded", {},
          "bursts fell due faster than they finished, and the backlog kept growing",
          "the goodput is what the fabric can carry; offer less, by `every`, `burst` or `rate`, to "
          "get a slowdown");
    }
  }

  void limited_by(const std::vector<GeneratorLimit>& limits) const {
    for (const GeneratorLimit& limit : limits) {
      add("generator_limited", limit.where, limit.evidence, limit.advice);
    }
  }

 private:
  double phases() const { return real(series_.rounds().size()); }

  std::vector<std::string> ranks_where(std::int64_t Counters::* counter,
                                       const std::function<bool(double)>& test) const {
    return names_of_ranks(plan_, workload_, [&](std::size_t rank) {
      return test(real(series_.total(counter, rank)));
    });
  }

  void add(std::string_view code, std::vector<std::string> where, std::string_view evidence,
           std::string_view advice) const {
    diagnosis_.add({std::string(code), std::move(where), fmt::format("{}: {}", subject_, evidence),
                    std::string(advice)});
  }

  const Plan& plan_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::string subject_;
  Diagnosis& diagnosis_;
};

}  // namespace

void find_doubts_about(const Evidence& evidence, std::size_t workload, Diagnosis& diagnosis) {
  const Plan& plan = evidence.plan;
  const WorkloadSeries& series = evidence.seen.series[workload];
  const Inspector alone(plan, plan.workloads[workload], series.alone, "alone", diagnosis);
  const Inspector together(plan, plan.workloads[workload], series.together, "together", diagnosis);
  for (const auto look : {&Inspector::wrong_sums, &Inspector::unfinished, &Inspector::overloaded}) {
    (alone.*look)();
    (together.*look)();
  }
  alone.limited_by(generator_limits(evidence, workload, &WorkloadSeries::alone));
  together.limited_by(generator_limits(evidence, workload, &WorkloadSeries::together));
}

}  // namespace crosstalk::analysis
