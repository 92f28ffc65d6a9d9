#include <fmt/core.h>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/causes.h"
#include "analysis/metrics/uplink_metrics.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// Over the ideal: of the busiest link's bytes, and of the time that they and the collective took.
constexpr double kUneven = 1.15;
constexpr double kSaturated = 0.85;
constexpr double kOfFullest = 0.75;

std::string collision_advice(const WorkloadPlan& workload) {
  if (!workload.uses_rdma()) {
    return R"(set placement = "leaf" or "rail", so that fewer flows cross a spine; or raise `channels`)";
  }
  return R"(set placement = "leaf" or "rail", so that fewer flows cross a spine; or compare balance = )"
         R"("ethereal" or "spray". NCCL's nearest remedy is NCCL_IB_QPS_PER_CONNECTION)";
}

// A collision on a link with room to spare costs nothing. Where the uplinks' speed is unknown, it
// is taken to be the NICs'.
void find_traced_collision(const AnalysisContext& context, std::size_t index,
                           Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const UplinkHistory& history = context.seen.uplinks[index];
  if (!workload.ceiling) {
    return;
  }
  const double rate = uplink_payload_rate(context, index).value_or(*workload.ceiling).per_second;
  const double ideal = std::max(
      8e9 * history.worst.ideal_bytes / rate,
      1e9 * seconds_for(workload.collective()->size, *workload.ceiling) * bus_factor(workload));
  std::size_t rounds_hit = 0;
  double slowest = 0;
  for (const auto& [round, one] : context.seen.series[index].alone.rounds()) {
    const auto traced = history.traced.find(round);
    if (traced != history.traced.end() && traced->second.busiest.flows > 1 && one.count > 0 &&
        std::min(8e9 * traced->second.busiest.bytes / rate, exchange_time(workload, one)) >=
            kUneven * ideal) {
      ++rounds_hit;
      slowest = std::max(slowest, exchange_time(workload, one) / ideal);
    }
  }
  if (rounds_hit == 0) {
    return;
  }
  const Topology& topology = context.plan.topology;
  const auto& [link, crossing] = history.worst.busiest();
  diagnosis.add(
      {FindingCode::ecmp_collision,
       {link.from(topology) + " to " + link.to(topology)},
       fmt::format(
           "{}: flows collided in {} of {}, and alone it took up to {}× the ideal time. In "
           "round {}, {} flows hashed onto this link of the leaf with {}, which carried {}× "
           "what the busiest would under ideal spraying",
           workload.name, rounds_hit, count_of(history.traced.size(), "round"),
           format_significant(slowest), history.worst_round + 1, crossing.flows,
           list_briefly(nics_by_leaf(context.plan).at(link.leaf)),
           format_significant(history.worst.busiest_ratio())),
       collision_advice(workload),
       slowest,
       index,
       PhaseKind::alone});
}

// One uplink of a leaf is full, and its others are not.
void find_counted_collision(const AnalysisContext& context, std::size_t index,
                            Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const FabricLoad load = context.seen.phase_groups[index].load.value_or(FabricLoad{});
  std::set<std::string> leaves;
  std::map<std::string, std::vector<std::pair<double, std::string>>> uplinks;
  for (const LinkLoad& link : load.links) {
    if (link.of_nic) {
      leaves.insert(link.upper);
    } else if (const auto share = link.share(link.up); share && !leaves.contains(link.upper)) {
      uplinks[link.lower].emplace_back(*share, link.upper);
    }
  }
  const auto own_share = share_of_ceiling(workload, context.seen.series[index].alone);
  for (const auto& [leaf, shares] : uplinks) {
    const auto& [fullest, spine] = *std::ranges::max_element(shares);
    double mean = 0;
    for (const auto& each : shares) {
      mean += each.first / real(shares.size());
    }
    if (load.counted && own_share.value_or(1) < kSaturated && fullest >= kSaturated &&
        mean <= kOfFullest * fullest) {
      diagnosis.add(
          {FindingCode::ecmp_collision,
           {fmt::format("{} to {}", leaf, spine)},
           fmt::format("{} alone: in round {} this link was {} full, and the {} uplinks of "
                       "{} only {} on average",
                       workload.name, load.round + 1, format_share(fullest), shares.size(), leaf,
                       format_share(mean)),
           collision_advice(workload) + ". If a link is always idle, check its routes",
           fullest / mean,
           index,
           PhaseKind::alone});
    }
  }
}

}  // namespace

void find_collisions(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    const WorkloadPlan& workload = context.plan.workloads[index];
    const UplinkHistory& history = context.seen.uplinks[index];
    const Steering steering = history.steering.value_or(Steering{});
    if (!steering.held) {
      diagnosis.add(
          {FindingCode::steering_failed,
           {steering.leaf},
           fmt::format("{} alone: {}", workload.name, steering.evidence),
           "the NICs may not take their UDP source port from the flow label, or the switch "
           "hashes or routes RoCE unlike the probes; compare a capture with run.db's flows",
           0,
           index,
           PhaseKind::alone});
    }
    if (steering.held && !history.traced.empty()) {
      find_traced_collision(context, index, diagnosis);
    } else if (workload.collective() != nullptr) {
      find_counted_collision(context, index, diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
