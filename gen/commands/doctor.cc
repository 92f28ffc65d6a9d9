#include "gen/commands/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <span>
#include <thread>

#include "gen/commands/measure_dscps.h"
#include "gen/commands/other_traffic.h"
#include "gen/controller/run_coordinator.h"

namespace crosstalk::controller {
namespace {

// Before a retry, the agents need this long to end the workers of the failed attempt.
constexpr Nanos kRetryDelay = 1s;
constexpr std::uint32_t kMaxRoundsMapped = 20;

std::vector<protocol::QueryHost> host_queries_for(const DoctorOptions& options,
                                                  std::span<const Host> hosts) {
  std::map<std::string, std::vector<std::string>> nics_by_host;
  for (const Rank& rank : options.nic_filter) {
    std::vector<std::string>& nics = nics_by_host[options.hosts.at(rank.host).name];
    if (!rank.nic.empty() && std::ranges::count(nics, rank.nic) == 0) {
      nics.push_back(rank.nic);
    }
  }
  std::vector<protocol::QueryHost> queries;
  queries.reserve(hosts.size());
  for (const Host& host : hosts) {
    queries.push_back({nics_by_host[host.name], host.settings, options.roce.sent});
  }
  return queries;
}

std::string network_name(const Port& port, bool rdma) {
  if (rdma && port.infiniband) {
    return "InfiniBand";
  }
  return fmt::format("{}{}", rdma ? "RDMA" : "TCP", port.ipv6 ? " over IPv6" : "");
}

// Returns a placeholder workload for each rail and kind of network, since ports on different kinds
// cannot reach each other. Only the workloads' ranks and DSCPs are used.
std::vector<WorkloadPlan> placeholder_workloads(const DoctorOptions& options,
                                                std::span<const analysis::NamedHostInfo> hosts) {
  const std::vector<analysis::PreflightRow> rows = analysis::ports_by_rail(hosts);
  const bool has_rails = std::ranges::any_of(rows, [](const auto& row) { return row.rail > 0; });
  std::map<std::string, WorkloadPlan> by_name;
  for (const analysis::PreflightRow& row : rows) {
    for (const bool rdma : {true, false}) {
      const std::optional<Port>& port = rdma ? row.port->rdma : row.port->tcp;
      if (!port) {
        continue;
      }
      const DscpMarking& marks = rdma ? options.roce : options.tcp;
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

analysis::PreflightData discover(const DoctorOptions& options, const std::vector<Host>& hosts,
                                 RunCoordinator& coordinator, FindSpines find_spines) {
  analysis::PreflightData preflight{
      .hosts = coordinator.query_hosts(host_queries_for(options, hosts)),
      .roce_dscp = options.roce.sent};
  coordinator.prepare({.name = "doctor",
                       .monitoring = {.abort_paused = std::nullopt},
                       .hosts = hosts,
                       .switches = options.switches,
                       .workloads = placeholder_workloads(options, preflight.hosts),
                       .loads = false,
                       .topology = options.topology},
                      find_spines);
  preflight.plan = coordinator.plan();
  preflight.max_routers =
      coordinator.testbed().leaves.value_or(discovery::LeafDiscovery{}).max_routers;
  std::ranges::transform(coordinator.inventories(), std::back_inserter(preflight.machines),
                         &Inventory::boot_id);
  return preflight;
}

analysis::PreflightData inspect_and_check_paths(const DoctorOptions& options,
                                                const std::vector<Host>& hosts,
                                                RunCoordinator& coordinator) {
  analysis::PreflightData preflight = discover(options, hosts, coordinator, FindSpines::if_crossed);
  coordinator.watch_idle_network(kMaxIdleWatch);
  auto [paths, counters] =
      coordinator.check_paths(options.max_peers.value_or(static_cast<std::uint32_t>(hosts.size())));
  preflight.paths = std::move(paths);
  preflight.sampled_for = kMaxIdleWatch;
  preflight.warnings = warn_of_other_traffic(preflight.plan, counters.traces, kMaxIdleWatch);
  std::ranges::move(counters.warnings, std::back_inserter(preflight.warnings));
  preflight.traces = std::move(counters.traces);
  return preflight;
}

// Repeats `attempt` without the hosts whose agents failed, until it succeeds or no host is left.
analysis::PreflightData retry_without_failed_hosts(
    const DoctorOptions& options, const protocol::Access& access,
    const std::function<decltype(inspect_and_check_paths)>& attempt) {
  std::vector<Host> hosts = options.hosts;
  std::vector<HostProblem> lost;
  while (true) {
    try {
      RunCoordinator coordinator(hosts, access);
      analysis::PreflightData preflight = attempt(options, hosts, coordinator);
      preflight.lost_agents = lost;
      return preflight;
    } catch (const AgentsFailed& failure) {
      std::ranges::copy(failure.problems(), std::back_inserter(lost));
      std::erase_if(hosts, [&](const Host& host) {
        return std::ranges::count(lost, host.name, &HostProblem::host) > 0;
      });
      if (hosts.empty()) {
        throw AgentsFailed(lost, failure.agents_are_lost());
      }
    }
    std::this_thread::sleep_for(kRetryDelay);
  }
}

analysis::PathMap path_map_of(const RunCoordinator& coordinator) {
  return {coordinator.plan(),
          coordinator.testbed().spines.value_or(discovery::SpineDiscovery{}).routes};
}

}  // namespace

analysis::PreflightData run_doctor_checks(const DoctorOptions& options,
                                          const protocol::Access& access) {
  analysis::PreflightData preflight =
      retry_without_failed_hosts(options, access, inspect_and_check_paths);
  if (options.all_dscps) {
    preflight.dscp_priorities = measure_dscp_priorities(preflight.plan, access);
  }
  return preflight;
}

analysis::PreflightData inspect_hosts(const DoctorOptions& options, const protocol::Access& access,
                                      FindSpines find_spines) {
  return retry_without_failed_hosts(
      options, access,
      [&](const DoctorOptions& /*options*/, const std::vector<Host>& hosts,
          RunCoordinator& coordinator) {
        analysis::PreflightData preflight = discover(options, hosts, coordinator, find_spines);
        coordinator.watch_idle_network(0s);
        preflight.traces = coordinator.read_counters().counters.traces;
        return preflight;
      });
}

analysis::PathMap map_paths(const DoctorOptions& options, const protocol::Access& access) {
  RunCoordinator coordinator(options.hosts, access);
  discover(options, options.hosts, coordinator, FindSpines::always);
  return path_map_of(coordinator);
}

analysis::PathMap map_paths(const Plan& requested, const protocol::Access& access) {
  RunCoordinator coordinator(requested.hosts, access);
  coordinator.prepare(requested, FindSpines::always);
  analysis::PathMap map = path_map_of(coordinator);
  const std::uint32_t rounds = std::min(requested.timing.rounds, kMaxRoundsMapped);
  for (std::uint32_t round = 0; round < rounds; ++round) {
    map.flows.push_back(coordinator.flows_in(round));
  }
  return map;
}

}  // namespace crosstalk::controller
