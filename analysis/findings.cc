#include "analysis/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/text.h"

namespace crosstalk::analysis {
namespace {

constexpr double kSaturated = 0.9;
// Of a sample's mean time: a delay of the generator's own that is too large to ignore.
constexpr double kNotableDelay = 0.1;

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

  void generator_limits() const {
    if (series_.count() == 0) {
      return;
    }
    const double measured = static_cast<double>(plan_.timing.phase.count()) * phases();
    limit(
        ranks_where(&Counters::busy_ns, [&](double busy) { return busy > kSaturated * measured; }),
        "a data-plane core was over 90% busy",
        "the rate may be the core's, not the fabric's; use a larger MTU or a faster engine");
    limit(ranks_where(&Counters::ring_drops, [](double drops) { return drops > 0; }),
          "the port's receive ring overflowed",
          "the host, not the fabric, lost packets; give the agent a core of its own");
    limit(ranks_where(&Counters::nap_ns,
                      [&](double nap) { return nap / phases() > kNotableDelay * series_.mean(); }),
          "samples are too short for threads that sleep between polls",
          "give the agent a core for each workload and one more, or use larger sizes");

    std::vector<std::string> late;
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      if (total(&Counters::late_ns, rank) > kNotableDelay * total(&Counters::total_ns, rank)) {
        late.push_back(rank_name(plan_, workload_.ranks[rank]));
      }
    }
    limit(late, "late starts make up over 10% of the bursts' time",
          "give the agent a core of its own, or use larger bursts");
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

  void limit(std::vector<std::string> where, std::string_view evidence,
             std::string_view advice) const {
    if (!where.empty()) {
      add("generator_limited", std::move(where), evidence, advice);
    }
  }

  const Plan& plan_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::string subject_;
  std::vector<Finding>& findings_;
};

}  // namespace

std::vector<Finding> findings_of(const Plan& plan, const WorkloadPlan& workload,
                                 const WorkloadSeries& series) {
  std::vector<Finding> findings;
  const Inspector alone(plan, workload, series.alone, "alone", findings);
  const Inspector together(plan, workload, series.together, "together", findings);
  for (const auto look : {&Inspector::wrong_sums, &Inspector::unfinished, &Inspector::overloaded,
                          &Inspector::generator_limits}) {
    (alone.*look)();
    (together.*look)();
  }
  return findings;
}

}  // namespace crosstalk::analysis
