#include "gen/discovery/arrangement.h"

#include <algorithm>
#include <set>

#include "analysis/metrics/checks.h"
#include "core/model/ring_order.h"
#include "core/model/wiring.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

// A port that only some hosts can use is still a rail: theirs is down, and not a spare.
std::vector<std::vector<std::string>> nics_for(const WorkloadPlan& workload,
                                               std::span<const analysis::NamedHostInfo> hosts) {
  const std::vector<analysis::PreflightRow> rows = analysis::rows_of(hosts);
  std::set<std::size_t> rails;
  for (const analysis::PreflightRow& row : rows) {
    if (workload.uses_rdma() ? row.port->rdma : row.port->tcp) {
      rails.insert(row.rail);
    }
  }
  std::vector<std::vector<std::string>> nics(hosts.size());
  for (const analysis::PreflightRow& row : rows) {
    if (rails.contains(row.rail)) {
      nics[row.host - hosts.data()].push_back(row.port->name);
    }
  }
  for (std::vector<std::string>& own : nics) {
    own.resize(std::max<std::size_t>(own.size(), 1));  // With none, the agent says why.
  }
  return nics;
}

// A host none of whose NICs was heard may just have a firewall.
std::vector<LostRail> lost_rails_of(const Plan& plan, const WorkloadPlan& workload,
                                    const LeafDiscovery& leaf_discovery) {
  std::set<std::uint32_t> heard_hosts;
  for (const Rank& rank : workload.ranks) {
    if (leaf_discovery.plane_of(rank)) {
      heard_hosts.insert(rank.host);
    }
  }
  std::vector<LostRail> lost;
  for (const Rank& rank : workload.ranks) {
    if (!rank.port || (!leaf_discovery.plane_of(rank) && heard_hosts.contains(rank.host))) {
      if (lost.empty() || lost.back().rail != rank.rail) {
        lost.push_back({rank.rail});
      }
      lost.back().nics.push_back(rank_name(plan, rank));
    }
  }
  return lost;
}

std::string remedy_for_missing_path(const WorkloadPlan& workload) {
  if (workload.collective() == nullptr) {
    return "keep it to one rail, with `nic`";
  }
  return workload.keeps_to_rails()
             ? "they should be on one rail, and `crosstalk doctor` finds a NIC on the wrong one"
             : R"(on a rail-only fabric, set placement = "rail" or cross_rail = "host")";
}

}  // namespace

std::vector<std::string> assign_every_nic(Plan& plan,
                                          std::span<const analysis::NamedHostInfo> hosts) {
  std::set<std::string> left_out;
  for (std::size_t index = 0; WorkloadPlan & workload : plan.workloads) {
    const std::uint64_t seed = derive_seed(plan.seed, index++);
    if (!workload.every_nic) {
      continue;
    }
    const auto nics = nics_for(workload, hosts);
    for (const Rank& rank : workload.ranks) {
      for (const PortInfo& port : hosts[rank.host].host_info.ports) {
        if (rank.nic.empty() && std::ranges::count(nics[rank.host], port.name) == 0) {
          left_out.insert(rank_name(plan, {rank.host, port.name}));
        }
      }
    }
    try {
      scenario::assign_nics(plan.hosts, workload, nics, seed);
      scenario::fit_size(workload);
    } catch (const Error& error) {
      fail("{}: {}", workload.name, error.what());
    }
  }
  for (const std::string& check : plan.checks) {
    analysis::parse_check(check, plan);
  }
  if (left_out.empty()) {
    return {};
  }
  return {fmt::format("{}: no rank uses these ports, which are down or unfit on every host",
                      list_briefly(std::vector(left_out.begin(), left_out.end())))};
}

void adopt_leaves(Plan& plan, const LeafDiscovery& leaf_discovery) {
  Topology& topology = plan.topology;
  if (topology.leaves.empty()) {
    topology.leaves = leaf_discovery.leaves;
    for (std::size_t leaf = 0; const std::vector<std::string>& nics : nics_by_leaf(plan)) {
      topology.leaves[leaf].unnamed = true;
      topology.leaves[leaf++].name = std::string(kUnnamedLeaf) + nics.front();
    }
    if (leaf_discovery.leaves.empty() && plan.hosts.size() > 1) {
      topology.notes.emplace_back(
          "No NIC's probes reached another, so the leaves are unknown. They need Ethernet, and UDP "
          "ports 20000 to 20999 open; or give `leaves` in [topology]");
    } else if (leaf_discovery.max_routers <= 1 && leaf_discovery.leaves.size() == 1) {
      topology.notes.emplace_back(
          "No spine lies between these NICs, or a bridge or tunnel hides it. If so, give `leaves` "
          "in [topology]");
    }
  }
  scenario::find_leaves(plan);
  for (const WorkloadPlan& workload : plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (const auto plane = leaf_discovery.plane_of(rank); plane && rank.leaf) {
        topology.leaves[*rank.leaf].plane = *plane;
      }
    }
  }
}

protocol::ReorderRanks rank_order_for(const Plan& plan, std::uint32_t workload,
                                      const LeafDiscovery& leaf_discovery) {
  const WorkloadPlan& collective = plan.workloads[workload];
  const CollectiveSpec& spec = *collective.collective();
  protocol::ReorderRanks reorder_ranks{workload, scenario::ring_order(collective)};
  if (collective.has_ring_per_rail()) {
    reorder_ranks.lost_rails = lost_rails_of(plan, collective, leaf_discovery);
    std::erase_if(reorder_ranks.order, [&](std::uint32_t rank) {
      return std::ranges::count(reorder_ranks.lost_rails, collective.ranks[rank].rail,
                                &LostRail::rail) > 0;
    });
  }
  if (reorder_ranks.order.empty()) {
    fail(
        "{}: every rail has a NIC that is down or cut off, such as {}; `crosstalk doctor` finds "
        "all",
        collective.name, list_briefly(reorder_ranks.lost_rails.front().nics));
  }
  for (const std::uint32_t rank : reorder_ranks.order) {
    if ((spec.placement == Placement::leaf || spec.balance == Balance::ethereal) &&
        !collective.ranks[rank].leaf) {
      fail(
          "{}: it needs every rank's leaf, and that of {} is unknown; open UDP ports 20000 to "
          "20999 "
          "there, or list it under `leaves` in [topology]",
          collective.name, rank_name(plan, collective.ranks[rank]));
    }
  }
  return reorder_ranks;
}

void require_paths(const Plan& plan, const WorkloadPlan& workload,
                   const LeafDiscovery& leaf_discovery) {
  std::vector<std::optional<std::uint32_t>> planes;
  std::ranges::transform(workload.ranks, std::back_inserter(planes),
                         [&](const Rank& rank) { return leaf_discovery.plane_of(rank); });
  if (std::ranges::count(planes, planes.front()) == std::ssize(planes)) {
    return;
  }
  const auto require = [&](std::uint32_t from, std::uint32_t to) {
    if (planes[from] && planes[to] && planes[from] != planes[to]) {
      fail("{}: {} must send to {}, and no path joins their parts of the fabric; {}", workload.name,
           rank_name(plan, workload.ranks[from]), rank_name(plan, workload.ranks[to]),
           remedy_for_missing_path(workload));
    }
  };
  if (workload.collective() != nullptr) {
    const Wiring wiring(workload);
    for (std::uint32_t rank = 0; rank < planes.size(); ++rank) {
      for (const collectives::Transfer& transfer : wiring.transfers_from(rank)) {
        require(wiring.exit_for(rank, transfer.to).value_or(transfer.to), transfer.to);
      }
    }
    return;
  }
  for (std::uint32_t from = 0; from < planes.size(); ++from) {
    for (std::uint32_t to = 0; to < planes.size(); ++to) {
      if (workload.ranks[from].sends && workload.ranks[to].receives) {
        require(from, to);
      }
    }
  }
}

}  // namespace crosstalk::controller
