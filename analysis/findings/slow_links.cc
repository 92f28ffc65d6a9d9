#include <fmt/core.h>

#include "analysis/fabric/ring_links.h"
#include "analysis/fabric/traffic.h"
#include "analysis/findings/blame.h"
#include "analysis/findings/causes.h"
#include "analysis/metrics/headroom.h"
#include "analysis/metrics/uplink_metrics.h"

namespace crosstalk::analysis {
namespace {

constexpr double kSlower = 0.9;
// Of its ceiling: a ring alone that is faster has no slow link worth naming.
constexpr double kHeldUp = 0.8;
constexpr double kClearlyLagging = 1.5;
// Of a lagging link's time for a message: less may be a longer path, and not a slower one.
constexpr Nanos kMinLag = 50us;

constexpr std::string_view kSpeedAdvice =
    "compare `ethtool` on the host with the switch port's speed, lanes and any shaper; then reseat "
    "or replace the cable and its optics";

// The switch's word, or else the host's. Zero if neither tells.
double speed_of(const AnalysisContext& context, const Cable& cable) {
  for (const PhaseGroup& phase_group : context.seen.phase_groups) {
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
  // A shuffle may well join unlike hosts.
  const double usual = context.plan.workloads[workload].collective() != nullptr && !speeds.empty()
                           ? speeds[speeds.size() / 2]
                           : 0;
  for (const Cable* cable : cables) {
    const double speed = speed_of(context, *cable);
    const double expected = std::max(usual, cable->rate.value_or(BitRate{}).per_second);
    if (speed > 0 && speed < kSlower * expected) {
      diagnosis.add(
          {FindingCode::slow_link,
           {cable->name},
           fmt::format("the link of {} runs at {}, and {} {}", cable->text(), format_rate({speed}),
                       expected == usual ? "the others at" : "its host expects",
                       format_rate({expected})),
           std::string(kSpeedAdvice),
           expected / speed});
    }
  }
}

void find_lagging_link(const AnalysisContext& context, std::size_t index, Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const Series& alone = context.seen.series[index].alone;
  const auto share = share_of_ceiling(workload, alone);
  const std::vector<RingLink> links = lagging_links(workload, alone);
  if (!has_like_links(workload) || !share || *share > kHeldUp || links.empty() ||
      !generator_limits(context, index, &WorkloadSeries::alone).empty()) {
    return;
  }
  // Links that cross full uplinks lag with no fault of their own.
  if (const auto ideal = ideal_time(context, index);
      ideal && exchange_time(workload, alone) * kHeldUp < *ideal) {
    return;
  }
  const RingLink& worst = links.front();
  if (worst.ratio < kClearlyLagging ||
      worst.message_ns * (1 - 1 / worst.ratio) < real(kMinLag.count())) {
    return;
  }
  std::vector<Trial> trials;
  trials.reserve(workload.ranks.size());
  for (std::uint32_t rank = 0; rank < workload.ranks.size(); ++rank) {
    trials.push_back({context.cabling.cable_of(index, rank).name,
                      context.cabling.cable_of(index, workload.next_rank(rank)).name,
                      std::ranges::count(links, rank, &RingLink::from) > 0});
  }
  diagnosis.add(
      {FindingCode::slow_link, blame(trials),
       fmt::format("{} alone reached {} of its ceiling, and in every round messages from {} "
                   "took longer than on other links: up to {}×",
                   workload.name, format_share(*share), list_failures(trials),
                   format_significant(worst.ratio)),
       fmt::format("{}. If those are sound, look at the links between the two hosts' switches",
                   kSpeedAdvice),
       0, index, PhaseKind::alone});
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
