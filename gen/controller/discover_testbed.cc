#include "gen/controller/discover_testbed.h"

#include <algorithm>
#include <map>
#include <string>

#include "gen/controller/probing.h"
#include "gen/discovery/flow_paths.h"
#include "gen/discovery/make_plan.h"
#include "gen/discovery/spine_discovery.h"

namespace crosstalk::controller {
namespace {

// Returns nothing, and sends nothing, unless a workload asks for every NIC.
std::vector<analysis::NamedHostInfo> list_nics(Agents& agents, const Plan& requested) {
  const auto first = std::ranges::find(requested.workloads, true, &WorkloadPlan::every_nic);
  if (first == requested.workloads.end()) {
    return {};
  }
  std::vector<protocol::QueryHost> queries;
  queries.reserve(requested.hosts.size());
  for (const Host& host : requested.hosts) {
    queries.push_back({{}, host.settings, first->dscp});
  }
  return query_hosts(agents, queries);
}

std::vector<discovery::HostPorts> open_ports(Agents& agents, std::span<const Inventory> inventories,
                                             const Plan& plan) {
  // Agents with the same boot ID run on one machine, and divide its cores among themselves.
  std::map<std::string, std::uint32_t> agents_on_machine;
  for (const Inventory& inventory : inventories) {
    ++agents_on_machine[inventory.boot_id];
  }
  std::map<std::string, std::uint32_t> next_index_on_machine;
  agents.send_to_all(protocol::SetPlan{plan});
  for (std::uint32_t host = 0; host < agents.size(); ++host) {
    const std::string& machine = inventories[host].boot_id;
    agents.send(host, protocol::Prepare{host, next_index_on_machine[machine]++,
                                        agents_on_machine[machine]});
  }
  std::vector<discovery::HostPorts> host_ports;
  for (const protocol::Prepared& reply :
       agents.require<protocol::Prepared>(protocol::kPrepareTimeout, "open its ports")) {
    host_ports.push_back(
        {.nic_count = reply.nics, .warnings = reply.warnings, .limits = reply.limits});
    for (const auto& [workload, rank, port] : reply.ports) {
      host_ports.back().ports.push_back({workload, rank, port});
    }
  }
  return host_ports;
}

}  // namespace

std::vector<analysis::NamedHostInfo> query_hosts(Agents& agents,
                                                 std::span<const protocol::QueryHost> queries) {
  for (std::size_t host = 0; host < queries.size(); ++host) {
    agents.send(host, queries[host]);
  }
  std::vector<analysis::NamedHostInfo> hosts;
  for (protocol::HostInfoReply& reply :
       agents.require<protocol::HostInfoReply>(kLocalWorkTimeout, "describe its host")) {
    hosts.push_back({agents.host(hosts.size()).name, std::move(reply.host_info)});
  }
  return hosts;
}

discovery::Testbed discover_testbed(Agents& agents, std::span<const Inventory> inventories,
                                    const Plan& requested, FindSpines find_spines) {
  discovery::Testbed testbed;
  testbed.host_nics = list_nics(agents, requested);
  testbed.host_ports =
      open_ports(agents, inventories, discovery::make_plan(requested, testbed).plan);

  std::uint32_t max_routers = 0;
  if (discovery::needs_leaf_discovery(requested)) {
    discovery::LeafDiscovery leaves =
        probe_leaves(agents, discovery::make_plan(requested, testbed).plan);
    max_routers = leaves.max_routers;
    testbed.leaves = std::move(leaves);
  }

  // Route probes name ranks by their final numbers, so the agents must be updated first.
  const discovery::PlanResult ordered = discovery::make_plan(requested, testbed);
  for (const protocol::Message& update : ordered.agent_updates) {
    agents.send_to_all(update);
  }

  const Plan& plan = ordered.plan;
  if (find_spines == FindSpines::always || (plan.loads && discovery::crosses_spines(plan))) {
    testbed.spines = discovery::discover_spines(plan, max_routers, route_tracer(agents, plan));
  }
  return testbed;
}

}  // namespace crosstalk::controller
