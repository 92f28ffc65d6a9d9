// Finds rates that the links cannot carry, which mean that the measurement itself is wrong.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/detectors.h"
#include "core/model/collective_traffic.h"

namespace crosstalk::analysis {
namespace {

// A rate of at least this multiple of the ceiling is impossible.
constexpr double kImpossibleShare = 1.2;
// A shaper lets a burst pass faster than its rate, so an excess this small on a link proves
// nothing.
constexpr double kMinExcessBytes = 128 * kKiB;

Problem why_above_ceiling(const Plan& plan, const WorkloadPlan& workload) {
  std::set<std::string> addresses;
  bool rate_was_given = false;
  for (const Rank& rank : workload.ranks) {
    addresses.insert(rank.port ? rank.port->address : "");
    rate_was_given |= plan.hosts[rank.host].settings.link_rate.has_value();
  }
  if (addresses.size() < workload.ranks.size() && !addresses.contains("")) {
    return {"Some ranks have the same address, so their traffic probably never left the host",
            "run one agent on each host, and give each the --nic that leads to the fabric"};
  }
  if (rate_was_given) {
    return {"The scenario's link_rate is probably lower than the links' real speed",
            "correct link_rate, or remove it"};
  }
  return {
      "A port probably reports too low a speed, or the traffic took another port or stayed within "
      "a host",
      std::string(info_of(FindingCode::above_ceiling).advice)};
}

}  // namespace

void find_rates_above_ceiling(const AnalysisContext& context, Diagnosis& diagnosis) {
  const Plan& plan = context.plan;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    for (const PhaseKind phase : {PhaseKind::alone, PhaseKind::together}) {
      const Series& series = context.observed.series[index].*series_selector(phase);
      const double share = share_of_ceiling(workload, series).value_or(0);
      // With an unfinished sample, a collective's rate is only an upper bound.
      if (share < kImpossibleShare || series.unfinished() > 0 ||
          network_share(workload) * real(series.maximum(&Counters::bytes_received)) *
                  (1 - 1 / share) <
              kMinExcessBytes) {
        continue;
      }
      const Problem cause = why_above_ceiling(plan, workload);
      diagnosis.add({.code = FindingCode::above_ceiling,
                     .evidence = fmt::format(
                         "{} {} reached {} of its ceiling of {}, which its links cannot carry. {}",
                         workload.name, name_of(phase), format_share(share),
                         format_rate(workload.ceiling.value_or(BitRate{})), cause.cause),
                     .advice = cause.remedy,
                     .weight = share,
                     .workload = index,
                     .phase = phase});
      break;
    }
  }
}

}  // namespace crosstalk::analysis
