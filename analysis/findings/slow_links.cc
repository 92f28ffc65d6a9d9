// Finds slow links, from the speeds that the ports report and from a ring's message times.

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/ring_links.h"
#include "analysis/fabric/traffic.h"
#include "analysis/findings/blame.h"
#include "analysis/findings/detectors.h"
#include "analysis/metrics/headroom.h"
#include "analysis/metrics/uplink_metrics.h"

namespace crosstalk::analysis {
namespace {

// A link is slow if it runs below this share of its expected speed.
constexpr double kSlowSpeedShare = 0.9;
// A ring that exceeds this share of its ceiling alone has no slow link worth reporting.
constexpr double kSlowRingShare = 0.8;
// A lagging link's messages must take this many times as long as a fast link's.
constexpr double kMinLagRatio = 1.5;
// They must also take this much longer. A smaller lag may only mean a longer path.
constexpr Nanos kMinLag = 50us;

// The speed in bits per second that the switch reports, or else the host. Zero if neither does.
double speed_of(const AnalysisContext& context, const Cable& cable) {
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    if (const double speed = rate_of(phase_group.counter_totals.at(
            cable.switch_port.value_or(PortId{}), CounterKind::speed_bps));
        speed > 0) {
      return speed;
    }
  }
  return cable.rate.value_or(BitRate{}).per_second;
}

void find_slow_speeds(const AnalysisContext& context, std::size_t workload, Diagnosis& diagnosis) {
  const std::vector<const Cable*> cables = context.cabling.cables_of(workload);
  std::vector<double> speeds;
  speeds.reserve(cables.size());
  for (const Cable* cable : cables) {
    speeds.push_back(speed_of(context, *cable));
  }
  std::ranges::sort(speeds);
  // Only a collective's links are compared with each other. A shuffle may join different hosts on
  // purpose.
  const double median = context.plan.workloads[workload].collective() != nullptr && !speeds.empty()
                            ? speeds[speeds.size() / 2]
                            : 0;
  for (const Cable* cable : cables) {
    const double speed = speed_of(context, *cable);
    const double expected = std::max(median, cable->rate.value_or(BitRate{}).per_second);
    if (speed > 0 && speed < kSlowSpeedShare * expected) {
      diagnosis.add(
          {.code = FindingCode::slow_link,
           .where = {cable->name},
           .evidence = fmt::format(
               "the link of {} runs at {}, but {} {}", cable->text(), format_rate({speed}),
               expected == median ? "the other links run at" : "its host expects",
               format_rate({expected})),
           .weight = expected / speed});
    }
  }
}

void find_lagging_link(const AnalysisContext& context, std::size_t index, Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const Series& alone = context.observed.series[index].alone;
  const auto share = share_of_ceiling(workload, alone);
  const std::vector<RingLink> links = lagging_links(workload, alone);
  if (!has_comparable_links(workload) || !share || *share > kSlowRingShare || links.empty() ||
      !generator_limits(context, index, &WorkloadSeries::alone).empty()) {
    return;
  }
  // If the uplinks' capacity explains the ring's time, the links that cross them are not faulty.
  if (const auto ideal = ideal_time(context, index);
      ideal && exchange_time(workload, alone) * kSlowRingShare < *ideal) {
    return;
  }
  const RingLink& worst = links.front();
  if (worst.ratio < kMinLagRatio ||
      worst.message_ns * (1 - 1 / worst.ratio) < real(kMinLag.count())) {
    return;
  }
  std::vector<PathTrial> trials;
  trials.reserve(workload.ranks.size());
  for (std::uint32_t rank = 0; rank < workload.ranks.size(); ++rank) {
    const RingLink link = ring_link_of(workload, rank);
    trials.push_back({context.cabling.cable_of(index, link.from).name,
                      context.cabling.cable_of(index, link.to).name,
                      std::ranges::count(links, link.from, &RingLink::from) > 0});
  }
  diagnosis.add({.code = FindingCode::slow_link,
                 .where = blame(trials),
                 .evidence = fmt::format(
                     "{} alone reached {} of its ceiling, and in every round messages from {} "
                     "took longer than on the other links, up to {}× as long",
                     workload.name, format_share(*share), list_failures(trials),
                     format_significant(worst.ratio)),
                 .advice = fmt::format(
                     "{}. If those are fine, check the links between the two hosts' switches",
                     info_of(FindingCode::slow_link).advice),
                 .workload = index,
                 .phase = PhaseKind::alone});
}

}  // namespace

void find_slow_links(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    find_slow_speeds(context, workload, diagnosis);
  }
}

void find_lagging_links(const AnalysisContext& context, Diagnosis& diagnosis) {
  if (diagnosis.has(FindingCode::slow_link) || diagnosis.has(FindingCode::slow_receiver) ||
      diagnosis.has(FindingCode::loss) || diagnosis.has(FindingCode::marks_rewritten) ||
      diagnosis.has(FindingCode::ecmp_collision)) {
    return;
  }
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    find_lagging_link(context, workload, diagnosis);
  }
}

}  // namespace crosstalk::analysis
