#include "gen/discovery/flow_paths.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "collectives/balance.h"
#include "core/model/collective_traffic.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/discovery/driver_checks.h"

namespace crosstalk::discovery {
namespace {

constexpr std::size_t kMaxFlows = 100'000;
// A workload's flows are not traced if one pass over them would take longer than this.
constexpr std::size_t kMaxTracingSeconds = 10;
constexpr int kTraceAttempts = 3;
// In the search for steering labels, each batch tries two labels per spine for each pair of NICs.
constexpr std::size_t kMaxLabelBatches = 12;

bool has_roce_flows(const WorkloadPlan& workload) {
  return workload.collective() != nullptr && workload.uses_rdma();
}

bool is_steered(const WorkloadPlan& workload) {
  return has_roce_flows(workload) && workload.collective()->balance == Balance::ethereal;
}

// One channel's traffic from one rank to another, before it is divided among queue pairs.
struct Connection {
  RoceFlow flow;
  std::uint32_t nic = 0;  // The rank whose NIC sends it. With PXN, this may not be flow.from.
};

// Returns nothing if the workload has no RoCE flows, or more than kMaxFlows.
std::vector<Connection> connections_of(const Plan& plan, std::uint32_t index) {
  const WorkloadPlan& workload = plan.workloads[index];
  std::vector<Connection> connections;
  if (!has_roce_flows(workload)) {
    return connections;
  }
  const CollectiveTraffic wiring(workload);
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    for (RoceFlow& flow : collectives::links_from(wiring, rank)) {
      flow.workload = index;
      connections.push_back({flow, wiring.egress_rank(rank, flow.to).value_or(rank)});
    }
    if (connections.size() * workload.collective()->verbs.queue_pairs > kMaxFlows) {
      return {};
    }
  }
  return connections;
}

bool on_different_leaves(const WorkloadPlan& workload, std::uint32_t from, std::uint32_t to) {
  const Rank& sender = workload.ranks[from];
  return sender.leaf && workload.ranks[to].leaf && sender.leaf != workload.ranks[to].leaf;
}

std::vector<std::uint32_t> usable_spines(const Plan& plan, const NicPair& pair) {
  const std::vector<Rank>& ranks = plan.workloads[pair.workload].ranks;
  return plan.topology.spines_between(ranks[pair.from].leaf.value_or(0),
                                      ranks[pair.to].leaf.value_or(0));
}

RouteProbe probe_for(const Plan& plan, const NicPair& pair, std::uint32_t label) {
  const Rank& receiver = plan.workloads[pair.workload].ranks[pair.to];
  return {pair.workload, pair.from, receiver.port.value_or(Port{}).address, label};
}

// The pairs of NICs on different leaves that exchange steered flows.
std::vector<NicPair> pairs_to_steer(const Plan& plan) {
  std::set<NicPair> pairs;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (!is_steered(workload)) {
      continue;
    }
    const std::vector<Connection> connections = connections_of(plan, index);
    if (connections.empty()) {
      fail(R"({}: over {} flows are too many to steer; use fewer ranks, or set balance = "ecmp")",
           workload.name, kMaxFlows);
    }
    for (const auto& [flow, nic] : connections) {
      if (on_different_leaves(workload, nic, flow.to)) {
        pairs.insert(NicPair{index, nic, flow.to});
      }
    }
    if (!pairs.empty() && !plan.topology.traced) {
      fail(
          "{}: balance = \"ethereal\" steers flows by their source ports, which is not possible on "
          "this fabric\n  {}",
          workload.name, join(plan.topology.notes, "\n  "));
    }
  }
  return {pairs.begin(), pairs.end()};
}

// Probes the next batch of random labels for each pair, and keeps the first that reaches each
// spine. Batches count from 1.
void try_label_batch(const Plan& plan, std::span<const NicPair> pairs, std::size_t batch,
                     const RouteTracer& tracer, SteeringLabels& labels) {
  const std::size_t count = 2 * plan.topology.spines.size();
  std::vector<RouteProbe> probes;
  std::vector<NicPair> pair_of_probe;
  for (const NicPair& pair : pairs) {
    const auto drawn = random_flow_labels(plan.seed, pair.from, pair.to, batch * count);
    for (const std::uint32_t label : std::span{drawn}.last(count)) {
      probes.push_back(probe_for(plan, pair, label));
      pair_of_probe.push_back(pair);
    }
  }
  const auto spines = trace_spines(plan.topology, probes, tracer);
  for (std::size_t index = 0; index < probes.size(); ++index) {
    if (const auto spine = spines[index]) {
      labels[pair_of_probe[index]].try_emplace(*spine, probes[index].label);
    }
  }
}

// Adds a flow for each of the connection's queue pairs, with the label that its agents will draw.
void add_random_flows(const RoceFlow& connection, std::size_t queue_pairs, std::uint64_t seed,
                      std::vector<RoceFlow>& flows) {
  const auto labels = random_flow_labels(seed, connection.from, connection.to,
                                         (connection.channel + 1) * queue_pairs);
  for (const std::uint32_t label : std::span{labels}.last(queue_pairs)) {
    RoceFlow& flow = flows.emplace_back(connection);
    flow.label = label;
    flow.bytes /= static_cast<double>(queue_pairs);
  }
}

// Adds the flows that spread `connections` evenly over the spines. All of the connections must go
// from the NIC of rank `nic` to one other leaf.
void add_steered_flows(const Plan& plan, const SteeringLabels& labels, std::uint32_t nic,
                       std::span<const RoceFlow> connections, std::vector<RoceFlow>& flows) {
  const std::vector<std::uint32_t> spines =
      usable_spines(plan, {connections.front().workload, nic, connections.front().to});
  const auto uplinks_by_connection = collectives::split_evenly(
      static_cast<std::uint32_t>(connections.size()), static_cast<std::uint32_t>(spines.size()));
  for (std::size_t index = 0; const RoceFlow& connection : connections) {
    const std::vector<std::uint32_t>& uplinks = uplinks_by_connection[index++];
    for (const std::uint32_t uplink : uplinks) {
      RoceFlow& flow = flows.emplace_back(connection);
      flow.bytes /= static_cast<double>(uplinks.size());
      flow.spine = spines[uplink];
      flow.label = labels.at({flow.workload, nic, flow.to}).at(spines[uplink]);
    }
  }
}

// Sets the spine of each of one workload's flows. Steered flows are traced too, because a link that
// has failed since their labels were found changes the result of the hash.
void trace_flows(const Plan& plan, std::span<RoceFlow> flows, const RouteTracer& tracer) {
  const WorkloadPlan& workload = plan.workloads[flows.front().workload];
  const CollectiveTraffic wiring(workload);
  std::vector<std::pair<RoceFlow*, RouteProbe>> unanswered;
  for (RoceFlow& flow : flows) {
    if (const std::uint32_t nic = wiring.egress_rank(flow.from, flow.to).value_or(flow.from);
        on_different_leaves(workload, nic, flow.to)) {
      unanswered.emplace_back(&flow, probe_for(plan, {flow.workload, nic, flow.to}, flow.label));
    }
  }
  if (unanswered.size() > kMaxTracingSeconds * plan.topology.probe_rate) {
    return;
  }
  for (int attempt = 0; attempt < kTraceAttempts && !unanswered.empty(); ++attempt) {
    std::vector<RouteProbe> probes;
    std::ranges::transform(unanswered, std::back_inserter(probes),
                           [](const auto& each) { return each.second; });
    const auto spines = trace_spines(plan.topology, probes, tracer);
    for (std::size_t index = 0; auto& sent : std::exchange(unanswered, {})) {
      if (const auto spine = spines[index++]) {
        sent.first->spine = spine;
      } else {
        unanswered.push_back(std::move(sent));
      }
    }
  }
}

}  // namespace

bool crosses_spines(const Plan& plan) {
  return std::ranges::any_of(all_workloads(plan), [&](std::uint32_t workload) {
    return std::ranges::any_of(connections_of(plan, workload), [&](const Connection& connection) {
      return on_different_leaves(plan.workloads[workload], connection.nic, connection.flow.to);
    });
  });
}

SteeringLabels find_steering_labels(const Plan& plan, const RouteTracer& tracer) {
  SteeringLabels labels;
  std::vector<NicPair> incomplete = pairs_to_steer(plan);
  for (std::size_t batch = 1; batch <= kMaxLabelBatches && !incomplete.empty(); ++batch) {
    try_label_batch(plan, incomplete, batch, tracer, labels);
    std::erase_if(incomplete, [&](const NicPair& pair) {
      const std::vector<std::uint32_t> spines = usable_spines(plan, pair);
      return !spines.empty() && std::ranges::all_of(spines, [&](std::uint32_t spine) {
        return labels[pair].contains(spine);
      });
    });
  }
  if (!incomplete.empty()) {
    const NicPair& pair = incomplete.front();
    const WorkloadPlan& workload = plan.workloads[pair.workload];
    fail(
        "{}: cannot steer flows from {} to {}: source ports were found for {} of the {} that both "
        "leaves can use; see `crosstalk paths`, then lower topology.probe_rate or fix "
        "topology.avoid",
        workload.name, rank_name(plan, workload.ranks[pair.from]),
        rank_name(plan, workload.ranks[pair.to]), labels[pair].size(),
        count_of(usable_spines(plan, pair).size(), "spine"));
  }
  return labels;
}

std::vector<RoceFlow> flows_in_round(const Plan& plan, const SteeringLabels& labels,
                                     std::uint32_t round, const RouteTracer& tracer) {
  std::vector<RoceFlow> flows;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const std::size_t first = flows.size();
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<RoceFlow>> to_steer;
    for (const auto& [connection, nic] : connections_of(plan, index)) {
      if (is_steered(workload) && on_different_leaves(workload, nic, connection.to)) {
        to_steer[{nic, workload.ranks[connection.to].leaf.value_or(0)}].push_back(connection);
      } else {
        add_random_flows(connection, workload.collective()->verbs.queue_pairs,
                         round_seed(plan, round, index), flows);
      }
    }
    for (const auto& [nic_and_leaf, connections] : to_steer) {
      add_steered_flows(plan, labels, nic_and_leaf.first, connections, flows);
    }
    if (rank_with_limit(workload, DriverLimit::ignores_flow_label) != nullptr) {
      for (RoceFlow& flow : std::span{flows}.subspan(first)) {
        flow.label = 0;
      }
    } else if (plan.topology.traced && flows.size() > first) {
      trace_flows(plan, std::span{flows}.subspan(first), tracer);
    }
  }
  return flows;
}

}  // namespace crosstalk::discovery
