#include "gen/commands/doctor.h"

#include <algorithm>
#include <thread>

#include "gen/commands/other_traffic.h"
#include "gen/controller/run_coordinator.h"

namespace crosstalk::controller {
namespace {

// For agents to end one visit's workers before the next.
constexpr Nanos kBetweenVisits = 1s;
constexpr std::uint32_t kMaxRoundsMapped = 20;

std::vector<protocol::QueryHost> host_queries_for(const DoctorOptions& orders,
                                                  std::span<const Host> hosts) {
  std::map<std::string, std::vector<std::string>> picks;
  for (const Rank& rank : orders.picks) {
    std::vector<std::string>& nics = picks[orders.hosts.at(rank.host).name];
    if (!rank.nic.empty() && std::ranges::count(nics, rank.nic) == 0) {
      nics.push_back(rank.nic);
    }
  }
  std::vector<protocol::QueryHost> all;
  for (const Host& host : hosts) {
    all.push_back({picks[host.name], host.settings, orders.roce.sent});
  }
  return all;
}

std::string network_name(const Port& port, bool rdma) {
  if (rdma && port.infiniband) {
    return "InfiniBand";
  }
  return fmt::format("{}{}", rdma ? "RDMA" : "TCP", port.ipv6 ? " over IPv6" : "");
}

// Stand-ins, of which only the ranks and the marks are used. Ports of unlike networks cannot meet.
std::vector<WorkloadPlan> workloads_for(const DoctorOptions& orders,
                                        std::span<const analysis::NamedHostInfo> hosts) {
  const std::vector<analysis::PreflightRow> rows = analysis::rows_of(hosts);
  const bool has_rails = std::ranges::any_of(rows, [](const auto& row) { return row.rail > 0; });
  std::map<std::string, WorkloadPlan> by_name;
  for (const analysis::PreflightRow& row : rows) {
    for (const bool rdma : {true, false}) {
      const std::optional<Port>& port = rdma ? row.port->rdma : row.port->tcp;
      if (!port) {
        continue;
      }
      const Marks& marks = rdma ? orders.roce : orders.tcp;
      const std::string name =
          network_name(*port, rdma) + (has_rails ? fmt::format(", rail {}", row.rail) : "");
      const WorkloadPlan empty{.name = name, .dscp = marks.sent, .expect_dscp = marks.expected};
      by_name.try_emplace(name, empty)
          .first->second.ranks.push_back({static_cast<std::uint32_t>(row.host - hosts.data()),
                                          row.port->name,
                                          rdma ? TransportKind::rdma : TransportKind::kernel});
      by_name.at(name).ranks.back().rail = static_cast<std::uint32_t>(row.rail);
    }
  }
  std::vector<WorkloadPlan> workloads;
  for (auto& [name, workload] : by_name) {
    if (workload.ranks.size() > 1) {
      workloads.push_back(std::move(workload));
    }
  }
  return workloads;
}

analysis::PreflightData query_hosts(const DoctorOptions& orders, const std::vector<Host>& hosts,
                                    RunCoordinator& coordinator) {
  analysis::PreflightData preflight{
      .hosts = coordinator.query_hosts(host_queries_for(orders, hosts)),
      .roce_dscp = orders.roce.sent};
  coordinator.prepare({.name = "doctor",
                       .monitoring = {.abort_paused = std::nullopt},
                       .hosts = hosts,
                       .switches = orders.switches,
                       .workloads = workloads_for(orders, preflight.hosts),
                       .loads = false});
  preflight.plan = coordinator.plan();
  return preflight;
}

analysis::PreflightData examine_and_try(const DoctorOptions& orders, const std::vector<Host>& hosts,
                                        RunCoordinator& coordinator) {
  analysis::PreflightData preflight = query_hosts(orders, hosts, coordinator);
  coordinator.listen(kLongestQuiet);
  auto [paths, counters] = coordinator.check_paths(static_cast<std::uint32_t>(hosts.size()));
  preflight.paths = std::move(paths);
  preflight.watched = kLongestQuiet;
  preflight.warnings = warn_of_other_traffic(preflight.plan, counters.traces, kLongestQuiet);
  std::ranges::move(counters.warnings, std::back_inserter(preflight.warnings));
  preflight.traces = std::move(counters.traces);
  return preflight;
}

analysis::PreflightData visit_those_that_answer(const DoctorOptions& orders,
                                                const protocol::Access& access,
                                                decltype(query_hosts)* visit) {
  std::vector<Host> hosts = orders.hosts;
  std::vector<HostProblem> lost;
  while (true) {
    try {
      RunCoordinator coordinator(hosts, access);
      analysis::PreflightData preflight = visit(orders, hosts, coordinator);
      preflight.lost_agents = lost;
      return preflight;
    } catch (const AgentsFailed& failure) {
      std::ranges::copy(failure.problems(), std::back_inserter(lost));
      std::erase_if(hosts, [&](const Host& host) {
        return std::ranges::count(lost, host.name, &HostProblem::host) > 0;
      });
      if (hosts.empty()) {
        throw AgentsFailed(lost, failure.are_lost());
      }
    }
    std::this_thread::sleep_for(kBetweenVisits);
  }
}

}  // namespace

analysis::PreflightData run_doctor_checks(const DoctorOptions& orders,
                                          const protocol::Access& access) {
  return visit_those_that_answer(orders, access, examine_and_try);
}

analysis::PreflightData inspect_hosts(const DoctorOptions& orders, const protocol::Access& access) {
  return visit_those_that_answer(orders, access, query_hosts);
}

analysis::PathMap map_paths(const DoctorOptions& orders, const protocol::Access& access) {
  RunCoordinator coordinator(orders.hosts, access);
  query_hosts(orders, orders.hosts, coordinator);
  const std::vector<analysis::TracedRoute> routes = coordinator.explore_spines();
  return {coordinator.plan(), routes};
}

analysis::PathMap map_paths(const Plan& plan, const protocol::Access& access) {
  RunCoordinator coordinator(plan.hosts, access);
  coordinator.prepare(plan);
  analysis::PathMap map{.routes = coordinator.explore_spines()};
  for (std::uint32_t round = 0; round < std::min(plan.timing.rounds, kMaxRoundsMapped); ++round) {
    map.flows.push_back(coordinator.flows_in(round));
  }
  map.plan = coordinator.plan();
  return map;
}

}  // namespace crosstalk::controller
