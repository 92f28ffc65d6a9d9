#include "gen/controller/light_flows.h"

#include <algorithm>

namespace crosstalk::controller {

std::optional<SteadyFlow> light_flow(const Plan& plan, std::uint32_t workload, std::uint32_t from,
                                     double factor) {
  BitRate slowest{400e6};
  for (const WorkloadPlan& each : plan.workloads) {
    for (const Rank& rank : each.ranks) {
      slowest =
          std::min(slowest, rank.port && rank.port->link_rate ? *rank.port->link_rate : slowest);
    }
  }
  const std::vector<Rank>& ranks = plan.workloads[workload].ranks;
  for (std::size_t distance = 1; distance < ranks.size(); ++distance) {
    const auto to = static_cast<std::uint32_t>((from + distance) % ranks.size());
    if (ranks[to].rail == ranks[from].rail && ranks[to].host != ranks[from].host) {
      return SteadyFlow{.workload = workload,
                        .from = from,
                        .to = to,
                        .dscp = plan.workloads[workload].dscp,
                        .rate = {factor * slowest.per_second / 100},
                        .message = 4 * kKiB,
                        .window = kMaxFlowWindow,
                        .label = from + 1};
    }
  }
  return std::nullopt;
}

Timing light_flow_timing(Nanos refresh) {
  return {.rounds = 1,
          .warmup = 0ns,
          .phase = std::max<Nanos>(1s, phase_needed_for(refresh)),
          .deadline = 5s};
}

}  // namespace crosstalk::controller
