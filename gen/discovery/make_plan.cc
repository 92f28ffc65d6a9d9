#include "gen/discovery/make_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "analysis/metrics/checks.h"
#include "core/model/ceiling.h"
#include "core/model/collective_tuning.h"
#include "core/model/job_layout.h"
#include "core/model/ring_order.h"
#include "core/model/shuffle_rails.h"
#include "core/model/shuffle_size.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "gen/discovery/driver_checks.h"
#include "gen/discovery/reachability.h"

namespace crosstalk::discovery {
namespace {

// A DPDK port is on the rail of the NIC whose link it shares. Any others follow, in the order of
// the agent's flags. A host's only port needs no name.
std::vector<std::string> dpdk_ports_by_rail(const HostInfo& host) {
  std::vector<DpdkPortInfo> ports = host.dpdk_ports;
  std::ranges::stable_sort(ports, {}, [&](const DpdkPortInfo& dpdk_port) {
    return std::ranges::find_if(host.ports, [&](const PortInfo& nic) {
      return nic.tcp && nic.tcp->cable == dpdk_port.cable;
    });
  });
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const DpdkPortInfo& port : ports) {
    names.push_back(ports.size() == 1 ? "" : port.name);
  }
  return names;
}

// The names of the NICs that the workload uses on each host. A rail counts if any host can use its
// port there: on the other hosts that port is taken to be down, not to be a spare.
std::vector<std::vector<std::string>> nics_by_host_for(
    const WorkloadPlan& workload, std::span<const analysis::NamedHostInfo> hosts) {
  const std::vector<analysis::PreflightRow> rows = analysis::ports_by_rail(hosts);
  std::set<std::size_t> usable_rails;
  for (const analysis::PreflightRow& row : rows) {
    if (workload.uses_rdma() ? row.port->rdma : row.port->tcp) {
      usable_rails.insert(row.rail);
    }
  }
  const CollectiveSpec* spec = workload.collective();
  std::vector<std::vector<std::string>> nics_by_host(hosts.size());
  for (const analysis::PreflightRow& row : rows) {
    if (usable_rails.contains(row.rail)) {
      // A host's only NIC needs no name, unless the placement refers to NICs.
      const bool is_implied = row.host->host_info.ports.size() == 1 &&
                              (spec == nullptr || spec->placement == Placement::listed);
      nics_by_host[row.host - hosts.data()].push_back(is_implied ? "" : row.port->name);
    }
  }
  for (const Rank& rank : workload.ranks) {
    if (rank.transport_kind == TransportKind::dpdk) {
      nics_by_host[rank.host] = dpdk_ports_by_rail(hosts[rank.host].host_info);
    }
  }
  // A host with no usable NIC keeps one unnamed rank, so that its agent reports the reason.
  for (std::vector<std::string>& nics : nics_by_host) {
    nics.resize(std::max<std::size_t>(nics.size(), 1));
  }
  return nics_by_host;
}

// Ports that NCCL_IB_HCA may have excluded are left out, because the user chose not to use them.
void add_unused_ports(const Plan& plan, const Rank& rank, std::span<const PortInfo> ports,
                      std::span<const std::string> used, std::set<std::string>& unused) {
  if (!rank.nic.empty() || ports.size() == 1 || rank.transport_kind == TransportKind::dpdk ||
      !plan.hosts[rank.host].settings.rdma_filter.empty()) {
    return;
  }
  for (const PortInfo& port : ports) {
    if (std::ranges::count(used, port.name) == 0) {
      unused.insert(rank_name(plan, {rank.host, port.name}));
    }
  }
}

void expand_collective(std::span<const Host> hosts, WorkloadPlan& collective,
                       std::span<const std::vector<std::string>> nics_by_host, std::uint64_t seed) {
  scenario::assign_nics(hosts, collective, nics_by_host, seed);
  scenario::scale_channels_to_nics(collective);
  scenario::round_size_for_ranks(collective);
  if (const std::uint32_t root = collective.collective()->root; root >= collective.ring_size()) {
    fail("the ring has no rank {}; give a root from 0 to {}", root, collective.ring_size() - 1);
  }
}

void expand_every_nic(std::span<const analysis::NamedHostInfo> hosts, PlanResult& result) {
  Plan& plan = result.plan;
  std::set<std::string> unused_ports;
  for (std::size_t index = 0; WorkloadPlan & workload : plan.workloads) {
    const std::uint64_t seed = derive_seed(plan.seed, index++);
    if (!workload.every_nic) {
      continue;
    }
    auto nics = nics_by_host_for(workload, hosts);
    for (const Rank& rank : workload.ranks) {
      add_unused_ports(plan, rank, hosts[rank.host].host_info.ports, nics[rank.host], unused_ports);
    }
    for (std::vector<std::string>& names : nics) {
      names.resize(std::min<std::size_t>(names.size(), workload.max_nics.value_or(UINT32_MAX)));
    }
    try {
      if (workload.shuffle() != nullptr) {
        spread_over_rails(plan.hosts, workload, nics);
      } else if (workload.job() != nullptr) {
        place_job(plan.hosts, workload, nics);
      } else {
        expand_collective(plan.hosts, workload, nics, seed);
      }
    } catch (const Error& error) {
      fail("{}: {}", workload.name, error.what());
    }
  }
  // The number of rails is known only now, so a check on a rail that does not exist throws here.
  for (const std::string& check : plan.checks) {
    analysis::parse_check(check, plan);
  }
  if (!unused_ports.empty()) {
    result.warnings.push_back(
        fmt::format("{}: no rank uses these ports, which are down or unusable on every host",
                    list_briefly(std::vector(unused_ports.begin(), unused_ports.end()))));
  }
}

void assign_ports(std::span<const HostPorts> host_ports, PlanResult& result) {
  Plan& plan = result.plan;
  std::map<std::string, std::vector<std::string>> hosts_by_warning;
  for (std::size_t index = 0; const HostPorts& opened : host_ports) {
    Host& host = plan.hosts.at(index++);
    host.nics = opened.nic_count;
    for (const auto& [workload, rank, port] : opened.ports) {
      plan.workloads.at(workload).ranks.at(rank).port = port;
    }
    for (const std::string& warning : opened.warnings) {
      hosts_by_warning[warning].push_back(host.name);
    }
  }
  for (const auto& [warning, hosts] : hosts_by_warning) {
    result.warnings.push_back(fmt::format("{}: {}", list_briefly(hosts), warning));
  }
}

// Leaves that the scenario lists take precedence over the discovered ones. The planes always come
// from discovery.
void assign_leaves(const LeafDiscovery& found, Plan& plan) {
  Topology& topology = plan.topology;
  if (topology.leaves.empty()) {
    topology.leaves = found.leaves;
    for (std::size_t leaf = 0; const std::vector<std::string>& nics : nics_by_leaf(plan)) {
      topology.leaves[leaf].unnamed = true;
      topology.leaves[leaf++].name = std::string(kUnnamedLeaf) + nics.front();
    }
    if (found.leaves.empty() && plan.hosts.size() > 1) {
      topology.notes.emplace_back(
          "No NIC's probes reached another, so the leaves are unknown. They need Ethernet, and UDP "
          "ports 20000 to 20999 open; or give `leaves` in [topology]");
    } else if (found.max_routers <= 1 && found.leaves.size() == 1) {
      topology.notes.emplace_back(
          "No spine lies between these NICs, or a bridge or tunnel hides it. If so, give `leaves` "
          "in [topology]");
    }
  }
  scenario::set_rank_leaves(plan);
  for (const WorkloadPlan& workload : plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (const auto plane = found.plane_of(rank); plane && rank.leaf) {
        topology.leaves[*rank.leaf].plane = *plane;
      }
    }
  }
}

bool is_ordered_by_leaf(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr &&
         (spec->placement == Placement::leaf || spec->placement == Placement::rail ||
          spec->balance == Balance::ethereal);
}

// A rail is lost if one of its NICs has no port, or exchanged no probes although another NIC of the
// same host did. A host on which all NICs were silent may only have a firewall, and loses no rail.
std::vector<LostRail> lost_rails_of(const Plan& plan, const WorkloadPlan& workload,
                                    const LeafDiscovery& found) {
  std::set<std::uint32_t> reachable_hosts;
  for (const Rank& rank : workload.ranks) {
    if (found.plane_of(rank)) {
      reachable_hosts.insert(rank.host);
    }
  }
  std::vector<LostRail> lost;
  for (const Rank& rank : workload.ranks) {
    if (!rank.port || (!found.plane_of(rank) && reachable_hosts.contains(rank.host))) {
      if (lost.empty() || lost.back().rail != rank.rail) {
        lost.push_back({rank.rail});
      }
      lost.back().nics.push_back(rank_name(plan, rank));
    }
  }
  return lost;
}

// Orders a collective's ranks as its placement asks, and leaves out the ranks of lost rails. Throws
// if all rails are lost, or if the order depends on a leaf that is unknown.
protocol::ReorderRanks rank_order_for(const Plan& plan, std::uint32_t workload,
                                      const LeafDiscovery& found) {
  const WorkloadPlan& collective = plan.workloads[workload];
  const CollectiveSpec& spec = *collective.collective();
  protocol::ReorderRanks update{workload, scenario::ring_order(collective)};
  if (collective.has_ring_per_rail()) {
    update.lost_rails = lost_rails_of(plan, collective, found);
    std::erase_if(update.order, [&](std::uint32_t rank) {
      return std::ranges::count(update.lost_rails, collective.ranks[rank].rail, &LostRail::rail) >
             0;
    });
  }
  if (update.order.empty()) {
    fail(
        "{}: every rail has a NIC that is down or cut off, such as {}; run `crosstalk doctor` to "
        "find them all",
        collective.name, list_briefly(update.lost_rails.front().nics));
  }
  for (const std::uint32_t rank : update.order) {
    if ((spec.placement == Placement::leaf || spec.balance == Balance::ethereal) &&
        !collective.ranks[rank].leaf) {
      fail(
          "{}: its placement or balance needs every rank's leaf, and the leaf of {} is unknown; "
          "open UDP ports 20000 to 20999 on that host, or list it under `leaves` in [topology]",
          collective.name, rank_name(plan, collective.ranks[rank]));
    }
  }
  return update;
}

void order_ranks(const LeafDiscovery& found, PlanResult& result) {
  Plan& plan = result.plan;
  for (const std::uint32_t workload : all_workloads(plan)) {
    if (is_ordered_by_leaf(plan.workloads[workload])) {
      const protocol::ReorderRanks update = rank_order_for(plan, workload, found);
      update.apply_to(plan);
      result.agent_updates.emplace_back(update);
    }
    require_paths(plan, plan.workloads[workload], found);
  }
}

void fit_collectives(PlanResult& result) {
  Plan& plan = result.plan;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (const CollectiveSpec* spec = workload.collective()) {
      const protocol::FitCollective update{index, fitted_to_links(workload)};
      if (update.spec != *spec) {
        update.apply_to(plan);
        result.agent_updates.emplace_back(update);
      }
    }
  }
}

void size_shuffles(PlanResult& result) {
  Plan& plan = result.plan;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (workload.shuffle() == nullptr || !workload.shuffle()->load) {
      continue;
    }
    const auto link = sender_link_rate(workload);
    if (!link) {
      fail(
          "{0}: `load` is a share of the link, and a sender's port does not report its speed; give "
          "the agent --link-rate, set link_rate in [host.all], or give a size, as in --set "
          "{0}.burst=1GiB",
          workload.name);
    }
    const protocol::SizeShuffle update{index, sized_for_link(workload, *workload.shuffle(), *link)};
    update.apply_to(plan);
    result.agent_updates.emplace_back(update);
  }
}

}  // namespace

bool needs_leaf_discovery(const Plan& plan) {
  return plan.monitoring.check_paths || std::ranges::any_of(plan.workloads, is_ordered_by_leaf);
}

PlanResult make_plan(const Plan& requested, const Testbed& testbed) {
  PlanResult result{.plan = requested};
  Plan& plan = result.plan;
  if (!testbed.host_nics.empty()) {
    expand_every_nic(testbed.host_nics, result);
  }
  if (testbed.host_ports.empty()) {
    return result;
  }
  assign_ports(testbed.host_ports, result);
  if (testbed.leaves) {
    assign_leaves(*testbed.leaves, plan);
  } else if (needs_leaf_discovery(plan) && !testbed.is_assumed) {
    return result;
  }
  if (plan.loads) {
    if (!testbed.is_assumed) {
      order_ranks(testbed.leaves.value_or(LeafDiscovery{}), result);
    }
    fit_collectives(result);
    size_shuffles(result);
    if (!testbed.is_assumed) {
      std::ranges::move(check_drivers(plan), std::back_inserter(result.warnings));
    }
  }
  for (WorkloadPlan& workload : plan.workloads) {
    require_one_network(plan, workload);
    workload.ceiling = ceiling_of(workload);
  }
  if (testbed.spines) {
    plan.topology = testbed.spines->topology;
    note_untraceable_flows(plan);
  }
  return result;
}

}  // namespace crosstalk::discovery
