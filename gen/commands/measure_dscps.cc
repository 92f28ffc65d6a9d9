#include "gen/commands/measure_dscps.h"

#include <fmt/core.h>

#include <iostream>
#include <map>

#include "analysis/fabric/cabling.h"
#include "gen/controller/find_switch_ports.h"
#include "gen/controller/light_flows.h"

namespace crosstalk::controller {
namespace {

using analysis::kDscpsInAStep;

// A NIC's four flows then take 30% of its link at most.
constexpr double kLowestDscpRateFactor = 2;

// The workloads never run. They make the agents open the TCP ports, with one thread for each.
Plan plan_for_flows(const Plan& doctor_plan) {
  Plan plan{.name = "doctor",
            .monitoring = {.abort_paused = std::nullopt},
            .hosts = doctor_plan.hosts,
            .switches = doctor_plan.switches};
  for (const WorkloadPlan& workload : doctor_plan.workloads) {
    if (!workload.uses_rdma()) {
      plan.workloads.push_back({.name = workload.name,
                                .threads = 1,
                                .spec = ShuffleSpec{.burst = kMiB, .connections = 0}});
      for (const Rank& rank : workload.ranks) {
        plan.workloads.back().ranks.push_back({rank.host, rank.nic, rank.transport_kind});
      }
    }
  }
  return plan;
}

std::vector<SteadyFlow> flows_of_step(const Plan& plan, std::size_t first_dscp, bool reversed) {
  std::vector<SteadyFlow> flows;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t rank = 0; rank < plan.workloads[workload].ranks.size(); ++rank) {
      for (std::size_t index = 0; index < kDscpsInAStep; ++index) {
        if (auto flow = light_flow(
                plan, workload, rank,
                kLowestDscpRateFactor * (1 << (reversed ? kDscpsInAStep - 1 - index : index)))) {
          flow->number = static_cast<std::uint32_t>(flows.size());
          flow->dscp = static_cast<Dscp>(first_dscp + index);
          flows.push_back(*flow);
        }
      }
    }
  }
  return flows;
}

// What one step showed: each NIC's payload, and each port's bytes by priority.
class DscpStep {
 public:
  DscpStep(const analysis::Cabling& cabling, std::span<const SteadyFlow> flows,
           const analysis::PhaseRecord& record) {
    for (const RankResult& end : record.results) {
      const SteadyFlow& flow = flows[end.rank / 2];
      if (end.rank == flow.sender_end()) {
        const auto bytes = static_cast<double>(end.flow.sent);
        sent_[cabling.cable_of(flow.workload, flow.from).nic].at(flow.dscp % kDscpsInAStep) +=
            bytes;
        received_[cabling.cable_of(flow.workload, flow.to).nic].at(flow.dscp % kDscpsInAStep) +=
            bytes;
      }
    }
    for (const CounterTrace& trace : record.traces) {
      if (is_bytes(trace.id.counter_kind) && trace.id.priority != kWholePort &&
          !trace.points.empty()) {
        double& bytes = counted_[{trace.id.port, trace.id.counter_kind}].at(
            static_cast<std::size_t>(trace.id.priority));
        bytes = std::max(bytes, rise_of(trace));
      }
    }
  }

  // `port` is either end of the cable.
  analysis::DscpStepCounts counts_at(const analysis::Cable& cable, const PortId& port,
                                     CounterKind counter_kind) {
    const bool counts_sent = port.on_switch == (counter_kind == CounterKind::bytes_received);
    return {(counts_sent ? sent_ : received_)[cable.nic], counted_[{port, counter_kind}]};
  }

 private:
  std::map<PortId, std::array<double, kDscpsInAStep>> sent_;
  std::map<PortId, std::array<double, kDscpsInAStep>> received_;
  std::map<std::pair<PortId, CounterKind>, std::array<double, kPriorityCount>> counted_;
};

void add_priorities(std::array<DscpStep, 2>& steps, const analysis::Cable& cable,
                    std::size_t first_dscp, analysis::MeasuredPriorities& measured) {
  const auto decode_into = [&](analysis::DscpPriorities& all, const PortId& port,
                               CounterKind counter_kind) {
    const auto decoded =
        analysis::decode_priorities({steps[0].counts_at(cable, port, counter_kind),
                                     steps[1].counts_at(cable, port, counter_kind)});
    if (decoded) {
      std::ranges::copy(*decoded, std::span{all}.subspan(first_dscp).begin());
    }
    return decoded.has_value();
  };
  decode_into(measured.on_nic, cable.nic, CounterKind::bytes_sent);
  // Many switches count only their egress queues.
  if (cable.switch_port &&
      !decode_into(measured.on_switch, *cable.switch_port, CounterKind::bytes_received)) {
    decode_into(measured.on_switch, *cable.switch_port, CounterKind::bytes_sent);
  }
}

}  // namespace

std::vector<analysis::MeasuredPriorities> measure_dscp_priorities(const Plan& doctor_plan,
                                                                  const protocol::Access& access) {
  const Plan requested = plan_for_flows(doctor_plan);
  if (requested.workloads.empty()) {
    fail("--all-dscps sends TCP, so it needs two hosts with an IP address on the same rail");
  }
  RunCoordinator coordinator(requested.hosts, access);
  coordinator.prepare(requested);
  const Plan& plan = coordinator.plan();
  coordinator.watch_idle_network(0s);
  coordinator.read_counters();
  const Timing timing =
      light_flow_timing(coordinator.switches().refresh_of_bytes(true).value_or(0ns));
  std::cerr << fmt::format(
      "Sending light traffic in every DSCP for {}.\n",
      format_time(time_to_find_switch_ports(coordinator) +
                  timing.phase * static_cast<int>(2 * kDscpCount / kDscpsInAStep)));
  find_switch_ports(coordinator);
  const analysis::Cabling cabling(plan, coordinator.switches().peers());

  std::vector<analysis::MeasuredPriorities> measured(cabling.cables().size());
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::size_t index = 0; const Rank& rank : plan.workloads[workload].ranks) {
      const analysis::Cable& cable = cabling.cable_of(workload, index++);
      measured.at(static_cast<std::size_t>(&cable - cabling.cables().data())) = {
          cable.name, rank.port.value_or(Port{}).qos};
    }
  }
  for (std::size_t first = 0; first < kDscpCount; first += kDscpsInAStep) {
    const auto run_step = [&](bool reversed) {
      const std::vector<SteadyFlow> flows = flows_of_step(plan, first, reversed);
      ProgressLine progress(plan, false);
      return DscpStep(cabling, flows, coordinator.run_flows(flows, timing, progress));
    };
    std::array steps{run_step(false), run_step(true)};
    for (std::size_t cable = 0; cable < measured.size(); ++cable) {
      add_priorities(steps, cabling.cables()[cable], first, measured[cable]);
    }
  }
  return measured;
}

}  // namespace crosstalk::controller
