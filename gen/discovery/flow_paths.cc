#include "gen/discovery/flow_planner.h"

#include <algorithm>
#include <set>

#include "collectives/balance.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kMaxFlows = 100'000;
// That a round may spend on tracing.
constexpr std::size_t kMaxSeconds = 10;
constexpr int kTraceAttempts = 3;
// Each has two probes for every spine.
constexpr std::size_t kMaxBatches = 12;

bool has_flows(const WorkloadPlan& workload) {
  return workload.collective() != nullptr && workload.uses_rdma();
}

bool is_steered(const WorkloadPlan& workload) {
  return has_flows(workload) && workload.collective()->balance == Balance::ethereal;
}

struct Link {
  RoceFlow flow;
  std::uint32_t nic = 0;  // The rank whose NIC it leaves by.
};

// None if they have too many queue pairs.
std::vector<Link> links_of(const Plan& plan, std::uint32_t index) {
  const WorkloadPlan& workload = plan.workloads[index];
  std::vector<Link> links;
  if (!has_flows(workload)) {
    return links;
  }
  const Wiring wiring(workload);
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    for (RoceFlow& flow : collectives::links_from(workload, wiring, rank)) {
      flow.workload = index;
      links.push_back({flow, wiring.exit_for(rank, flow.to).value_or(rank)});
    }
    if (links.size() * workload.collective()->verbs.queue_pairs > kMaxFlows) {
      return {};
    }
  }
  return links;
}

bool leaves_its_leaf(const WorkloadPlan& workload, std::uint32_t nic, std::uint32_t to) {
  const Rank& sender = workload.ranks[nic];
  return sender.leaf && workload.ranks[to].leaf && sender.leaf != workload.ranks[to].leaf;
}

// With the labels that the agents draw for it by themselves.
void add_drawn(const RoceFlow& link, std::size_t queue_pairs, std::uint64_t seed,
               std::vector<RoceFlow>& flows) {
  const auto labels = draw_labels(seed, link.from, link.to, (link.channel + 1) * queue_pairs);
  for (const std::uint32_t label : std::span{labels}.last(queue_pairs)) {
    RoceFlow& flow = flows.emplace_back(link);
    flow.label = label;
    flow.bytes /= static_cast<double>(queue_pairs);
  }
}

}  // namespace

bool FlowPlanner::crosses_spines() const {
  return std::ranges::any_of(all_workloads(plan_), [&](std::uint32_t workload) {
    return std::ranges::any_of(links_of(plan_, workload), [&](const Link& link) {
      return leaves_its_leaf(plan_.workloads[workload], link.nic, link.flow.to);
    });
  });
}

std::vector<std::uint32_t> FlowPlanner::usable_spines(const Pair& pair) const {
  const auto& [workload, nic, to] = pair;
  const std::vector<Rank>& ranks = plan_.workloads[workload].ranks;
  return plan_.topology.spines_between(ranks[nic].leaf.value_or(0), ranks[to].leaf.value_or(0));
}

RouteProbe FlowPlanner::probe_for(const Pair& pair, std::uint32_t label) const {
  const auto& [workload, nic, to] = pair;
  return {workload, nic, plan_.workloads[workload].ranks[to].port.value_or(Port{}).address, label};
}

void FlowPlanner::find_labels(std::vector<Pair> pairs) {
  for (std::size_t batch = 1; batch <= kMaxBatches && !pairs.empty(); ++batch) {
    std::vector<RouteProbe> probes;
    std::vector<Pair> owners;
    for (const Pair& pair : pairs) {
      const std::size_t count = 2 * plan_.topology.spines.size();
      const auto labels =
          draw_labels(plan_.seed, std::get<1>(pair), std::get<2>(pair), batch * count);
      for (const std::uint32_t label : std::span{labels}.last(count)) {
        probes.push_back(probe_for(pair, label));
        owners.push_back(pair);
      }
    }
    const auto found = finder_.spines_for(probes);
    for (std::size_t index = 0; index < probes.size(); ++index) {
      if (const auto spine = found[index]) {
        labels_[owners[index]].try_emplace(*spine, probes[index].label);
      }
    }
    std::erase_if(pairs, [&](const Pair& pair) {
      const std::vector<std::uint32_t> spines = usable_spines(pair);
      return !spines.empty() && std::ranges::all_of(spines, [&](std::uint32_t spine) {
        return labels_[pair].contains(spine);
      });
    });
  }
  if (!pairs.empty()) {
    const auto& [index, nic, to] = pairs.front();
    const WorkloadPlan& workload = plan_.workloads[index];
    fail(
        "{}: from {} to {}, ports were found for {} of the {} that both leaves can use; see "
        "`crosstalk paths`, then lower topology.probe_rate or mend topology.avoid",
        workload.name, rank_name(plan_, workload.ranks[nic]), rank_name(plan_, workload.ranks[to]),
        labels_[pairs.front()].size(), count_of(usable_spines(pairs.front()).size(), "spine"));
  }
}

void FlowPlanner::prepare() {
  std::set<Pair> pairs;
  for (const std::uint32_t index : all_workloads(plan_)) {
    const WorkloadPlan& workload = plan_.workloads[index];
    if (!is_steered(workload)) {
      continue;
    }
    const std::vector<Link> links = links_of(plan_, index);
    if (links.empty()) {
      fail(R"({}: over {} flows are too many to steer; use fewer ranks, or set balance = "ecmp")",
           workload.name, kMaxFlows);
    }
    for (const auto& [flow, nic] : links) {
      if (leaves_its_leaf(workload, nic, flow.to)) {
        pairs.emplace(index, nic, flow.to);
      }
    }
    if (!pairs.empty() && !plan_.topology.traced) {
      fail("{}: Ethereal steers flows by their source ports, and cannot here\n  {}", workload.name,
           join(plan_.topology.notes, "\n  "));
    }
  }
  find_labels({pairs.begin(), pairs.end()});
}

// `links` leave one NIC for one other leaf.
std::vector<RoceFlow> FlowPlanner::steer(std::vector<RoceFlow> links, std::uint32_t nic) const {
  const std::vector<std::uint32_t> spines =
      usable_spines({links.front().workload, nic, links.front().to});
  const auto routes = collectives::split_evenly(static_cast<std::uint32_t>(links.size()),
                                                static_cast<std::uint32_t>(spines.size()));
  std::vector<RoceFlow> pieces;
  for (std::size_t index = 0; RoceFlow & link : links) {
    const std::vector<std::uint32_t>& uplinks = routes[index++];
    link.bytes /= static_cast<double>(uplinks.size());
    for (const std::uint32_t uplink : uplinks) {
      link.spine = spines[uplink];
      link.label = labels_.at({link.workload, nic, link.to}).at(spines[uplink]);
      pieces.push_back(link);
    }
  }
  return pieces;
}

// Steered flows too: a link that has failed since changes the hash.
void FlowPlanner::trace(std::span<RoceFlow> flows) {
  const WorkloadPlan& workload = plan_.workloads[flows.front().workload];
  const Wiring wiring(workload);
  std::vector<std::pair<RoceFlow*, RouteProbe>> open;
  for (RoceFlow& flow : flows) {
    if (const std::uint32_t nic = wiring.exit_for(flow.from, flow.to).value_or(flow.from);
        leaves_its_leaf(workload, nic, flow.to)) {
      open.emplace_back(&flow, probe_for({flow.workload, nic, flow.to}, flow.label));
    }
  }
  if (open.size() > kMaxSeconds * plan_.topology.probe_rate) {
    return;
  }
  for (int attempt = 0; attempt < kTraceAttempts && !open.empty(); ++attempt) {
    std::vector<RouteProbe> probes;
    std::ranges::transform(open, std::back_inserter(probes),
                           [](const auto& each) { return each.second; });
    const auto found = finder_.spines_for(probes);
    for (std::size_t index = 0; auto& asked : std::exchange(open, {})) {
      if (const auto spine = found[index++]) {
        asked.first->spine = spine;
      } else {
        open.push_back(std::move(asked));
      }
    }
  }
}

const std::vector<RoceFlow>& FlowPlanner::flows_in(std::uint32_t round) {
  if (std::exchange(round_, round) == round) {
    return flows_;
  }
  flows_.clear();
  for (const std::uint32_t index : all_workloads(plan_)) {
    const WorkloadPlan& workload = plan_.workloads[index];
    const std::size_t first = flows_.size();
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<RoceFlow>> to_steer;
    for (const auto& [link, nic] : links_of(plan_, index)) {
      if (is_steered(workload) && leaves_its_leaf(workload, nic, link.to)) {
        to_steer[{nic, workload.ranks[link.to].leaf.value_or(0)}].push_back(link);
      } else {
        add_drawn(link, workload.collective()->verbs.queue_pairs, round_seed(plan_, round, index),
                  flows_);
      }
    }
    for (auto& [group, links] : to_steer) {
      std::ranges::copy(steer(std::move(links), group.first), std::back_inserter(flows_));
    }
    if (plan_.topology.traced && flows_.size() > first) {
      trace(std::span{flows_}.subspan(first));
    }
  }
  return flows_;
}

}  // namespace crosstalk::controller
