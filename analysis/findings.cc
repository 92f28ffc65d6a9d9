#include "analysis/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/text.h"

namespace crosstalk::analysis {
namespace {

// Looks at one workload alone, or together with the others.
class Inspector {
 public:
  Inspector(const Plan& plan, const WorkloadPlan& workload, const Series& series,
            std::string_view condition, std::vector<Finding>& findings)
      : plan_(plan),
        workload_(workload),
        series_(series),
        subject_(fmt::format("{} {}", workload.name, condition)),
        findings_(findings) {}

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
          "the goodput is what the fabric can carry; lengthen `every` or shrink `burst` to get a "
          "slowdown");
    }
  }

  void limited_by(const std::vector<GeneratorLimit>& limits) const {
    for (const GeneratorLimit& limit : limits) {
      add("generator_limited", limit.where, limit.evidence, limit.advice);
    }
  }

 private:
  double phases() const { return static_cast<double>(series_.rounds().size()); }
  double total(std::int64_t Counters::* counter, std::size_t rank) const {
    return static_cast<double>(series_.total(counter, rank));
  }

  std::vector<std::string> ranks_where(std::int64_t Counters::* counter,
                                       const std::function<bool(double)>& test) const {
    std::vector<std::string> names;
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      if (test(total(counter, rank))) {
        names.push_back(rank_name(plan_, workload_.ranks[rank]));
      }
    }
    return names;
  }

  void add(std::string_view code, std::vector<std::string> where, std::string_view evidence,
           std::string_view advice) const {
    findings_.push_back({std::string(code), std::move(where),
                         fmt::format("{}: {}", subject_, evidence), std::string(advice)});
  }

  const Plan& plan_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::string subject_;
  std::vector<Finding>& findings_;
};

}  // namespace

std::vector<Finding> findings_of(const Plan& plan, std::span<const WorkloadSeries> series,
                                 std::size_t workload) {
  std::vector<Finding> findings;
  const Inspector alone(plan, plan.workloads[workload], series[workload].alone, "alone", findings);
  const Inspector together(plan, plan.workloads[workload], series[workload].together, "together",
                           findings);
  for (const auto look : {&Inspector::wrong_sums, &Inspector::unfinished, &Inspector::overloaded}) {
    (alone.*look)();
    (together.*look)();
  }
  alone.limited_by(generator_limits(plan, series, workload, &WorkloadSeries::alone));
  together.limited_by(generator_limits(plan, series, workload, &WorkloadSeries::together));
  return findings;
}

}  // namespace crosstalk::analysis
