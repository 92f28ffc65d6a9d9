// Finds flows that ECMP hashed onto the same link, from their traced paths if those are known, and
// otherwise from the switches' byte counters.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/detectors.h"
#include "analysis/metrics/uplink_metrics.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A collision matters if the busiest link and the collective both need this multiple of the ideal
// time.
constexpr double kCollisionSlowdown = 1.15;
// A link or a workload at this share of its capacity is saturated.
constexpr double kSaturated = 0.85;
// A leaf's uplinks are unbalanced if their mean load is at most this share of the fullest one's.
constexpr double kUnbalancedMean = 0.75;

std::string collision_advice(const WorkloadPlan& workload) {
  if (!workload.uses_rdma()) {
    return R"(set placement = "leaf" or "rail", so that fewer flows cross a spine; or raise `channels`)";
  }
  return std::string(info_of(FindingCode::ecmp_collision).advice);
}

// A collision on a link with room to spare costs nothing. Where the uplinks' speed is unknown, it
// is assumed to equal the NICs' speed.
void find_traced_collision(const AnalysisContext& context, std::size_t index,
                           Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const UplinkHistory& history = context.observed.uplinks[index];
  if (!workload.ceiling) {
    return;
  }
  const double rate = uplink_payload_rate(context, index).value_or(*workload.ceiling).per_second;
  const double ideal_ns = std::max(
      8e9 * history.worst.ideal_bytes / rate,
      1e9 * seconds_for(workload.collective()->size, *workload.ceiling) * bus_factor(workload));
  std::size_t rounds_with_collision = 0;
  double worst_slowdown = 0;
  for (const auto& [round, measured] : context.observed.series[index].alone.rounds()) {
    const auto traced = history.traced.find(round);
    if (traced != history.traced.end() && traced->second.busiest.flows > 1 && measured.count > 0 &&
        std::min(8e9 * traced->second.busiest.bytes / rate, exchange_time(workload, measured)) >=
            kCollisionSlowdown * ideal_ns) {
      ++rounds_with_collision;
      worst_slowdown = std::max(worst_slowdown, exchange_time(workload, measured) / ideal_ns);
    }
  }
  if (rounds_with_collision == 0) {
    return;
  }
  const Topology& topology = context.plan.topology;
  const auto& [link, crossing] = history.worst.busiest();
  diagnosis.add({.code = FindingCode::ecmp_collision,
                 .where = {link.from(topology) + " to " + link.to(topology)},
                 .evidence = fmt::format(
                     "{} alone: flows collided in {} of {}, and an iteration took up to {}× the "
                     "ideal time. In round {}, {} flows hashed onto this link, whose leaf serves "
                     "{}. The link carried {}× the load of the busiest link under even spraying",
                     workload.name, rounds_with_collision, count_of(history.traced.size(), "round"),
                     format_significant(worst_slowdown), history.worst_round + 1, crossing.flows,
                     list_briefly(nics_by_leaf(context.plan).at(link.leaf)),
                     format_significant(history.worst.busiest_ratio())),
                 .advice = collision_advice(workload),
                 .weight = worst_slowdown,
                 .workload = index,
                 .phase = PhaseKind::alone});
}

// Looks in the switches' counters for a leaf with one full uplink and room on the others.
void find_counted_collision(const AnalysisContext& context, std::size_t index,
                            Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const FabricLoad load = context.observed.phase_groups[index].load.value_or(FabricLoad{});
  std::set<std::string> leaves;
  std::map<std::string, std::vector<std::pair<double, std::string>>> uplinks;
  for (const LinkLoad& link : load.links) {
    if (link.of_nic) {
      leaves.insert(link.upper);
    } else if (const auto share = link.share(link.up); share && !leaves.contains(link.upper)) {
      uplinks[link.lower].emplace_back(*share, link.upper);
    }
  }
  const auto ceiling_share = share_of_ceiling(workload, context.observed.series[index].alone);
  for (const auto& [leaf, shares] : uplinks) {
    const auto& [fullest, spine] = *std::ranges::max_element(shares);
    double mean = 0;
    for (const auto& each : shares) {
      mean += each.first / real(shares.size());
    }
    if (load.counted && ceiling_share.value_or(1) < kSaturated && fullest >= kSaturated &&
        mean <= kUnbalancedMean * fullest) {
      diagnosis.add(
          {.code = FindingCode::ecmp_collision,
           .where = {fmt::format("{} to {}", leaf, spine)},
           .evidence = fmt::format("{} alone: in round {} this link was {} full, while the {} "
                                   "uplinks of {} were only {} full on average",
                                   workload.name, load.round + 1, format_share(fullest),
                                   shares.size(), leaf, format_share(mean)),
           .advice = collision_advice(workload) + ". If a link is always idle, check its routes",
           .weight = fullest / mean,
           .workload = index,
           .phase = PhaseKind::alone});
    }
  }
}

}  // namespace

void find_collisions(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    const WorkloadPlan& workload = context.plan.workloads[index];
    const UplinkHistory& history = context.observed.uplinks[index];
    const Steering steering = history.steering.value_or(Steering{});
    if (!steering.held) {
      diagnosis.add({.code = FindingCode::steering_failed,
                     .where = {steering.leaf},
                     .evidence = fmt::format("{} alone: {}", workload.name, steering.evidence),
                     .workload = index,
                     .phase = PhaseKind::alone});
    }
    // A job's time is mostly compute, so it does not show how much a collision slowed its traffic.
    if (workload.job() != nullptr) {
      continue;
    }
    if (steering.held && !history.traced.empty()) {
      find_traced_collision(context, index, diagnosis);
    } else if (workload.collective() != nullptr) {
      find_counted_collision(context, index, diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
