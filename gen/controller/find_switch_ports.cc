#include "gen/controller/find_switch_ports.h"

#include <map>
#include <set>

#include "analysis/fabric/cabling.h"
#include "analysis/fabric/port_matching.h"
#include "gen/controller/light_flows.h"

namespace crosstalk::controller {
namespace {

// The lowest rate is 5% of a link, and so the highest is 22%.
constexpr double kLowestRateFactor = 5;

// Returns one flow from each NIC, or none if every NIC's switch port is known.
std::vector<SteadyFlow> matching_flows(const Plan& plan, const analysis::Cabling& cabling) {
  std::vector<SteadyFlow> flows;
  std::set<const analysis::Cable*> sending;
  bool any_unplaced = false;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t rank = 0; rank < plan.workloads[workload].ranks.size(); ++rank) {
      const analysis::Cable& cable = cabling.cable_of(workload, rank);
      if (auto flow = light_flow(plan, workload, rank, kLowestRateFactor);
          flow && sending.insert(&cable).second) {
        flow->number = static_cast<std::uint32_t>(flows.size());
        flows.push_back(*flow);
        any_unplaced |= !cable.switch_port;
      }
    }
  }
  return any_unplaced ? flows : std::vector<SteadyFlow>{};
}

}  // namespace

Nanos time_to_find_switch_ports(const RunCoordinator& coordinator) {
  const SwitchSamplers& switches = coordinator.switches();
  const auto refresh = switches.refresh_of_bytes(false);
  if (!refresh || !switches.has_ports_without_peers()) {
    return 0ns;
  }
  const auto flows = matching_flows(coordinator.plan(), {coordinator.plan(), switches.peers()});
  return flows.empty() ? 0ns
                       : light_flow_timing(*refresh).phase *
                             static_cast<int>(analysis::matching_steps_for(flows.size()));
}

void find_switch_ports(RunCoordinator& coordinator) {
  if (time_to_find_switch_ports(coordinator) == 0ns) {
    return;
  }
  const Plan& plan = coordinator.plan();
  const analysis::Cabling cabling(plan, coordinator.switches().peers());
  const std::vector<SteadyFlow> slowest = matching_flows(plan, cabling);
  const std::size_t steps = analysis::matching_steps_for(slowest.size());
  const Timing timing =
      light_flow_timing(coordinator.switches().refresh_of_bytes(false).value_or(0ns));
  std::map<PortId, analysis::ByteSteps> nics;
  std::map<PortId, analysis::ByteSteps> switch_ports;
  const auto bytes_of = [&](std::uint32_t workload, std::uint32_t rank) -> analysis::ByteSteps& {
    return nics.try_emplace(cabling.cable_of(workload, rank).nic, steps).first->second;
  };
  for (std::size_t step = 0; step < steps; ++step) {
    std::vector<SteadyFlow> flows = slowest;
    for (SteadyFlow& flow : flows) {
      flow.rate.per_second *= analysis::matching_rate_factor(flow.number, flows.size(), step);
    }
    ProgressLine progress(plan, false);
    const analysis::PhaseRecord record = coordinator.run_flows(flows, timing, progress);
    for (const RankResult& end : record.results) {
      const SteadyFlow& flow = flows.at(end.rank / 2);
      if (end.rank == flow.sender_end()) {
        bytes_of(flow.workload, flow.from).sent[step] += static_cast<double>(end.flow.sent);
        bytes_of(flow.workload, flow.to).received[step] += static_cast<double>(end.flow.sent);
      }
    }
    analysis::add_matching_step(record.traces, step, steps, switch_ports);
  }
  coordinator.switches().add_peers(analysis::match_ports(nics, std::move(switch_ports)));
}

}  // namespace crosstalk::controller
