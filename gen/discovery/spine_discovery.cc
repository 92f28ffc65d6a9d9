#include "gen/discovery/spine_discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "core/model/flows.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/discovery/leaf_discovery.h"

namespace crosstalk::discovery {
namespace {

constexpr std::size_t kProbesPerBatch = 32;
// After this many probes for each spine, the chance that a given spine was missed is under one in a
// million.
constexpr std::size_t kProbesPerSpine = 14;
constexpr std::size_t kMaxProbesPerLeaf = 4096;
// If the switches hash more than the 5-tuple, the chance that this many repeated probes all take
// the same spines again is at most one in 65,000.
constexpr std::size_t kRepeatedProbes = 16;

// The index of the spine that has each name and each address.
std::unordered_map<std::string, std::uint32_t> spines_by_address(const Topology& topology) {
  std::unordered_map<std::string, std::uint32_t> spines;
  for (std::uint32_t index = 0; const Spine& spine : topology.spines) {
    spines.try_emplace(spine.name, index);
    for (const std::string& address : spine.addresses) {
      spines.try_emplace(address, index);
    }
    ++index;
  }
  return spines;
}

// The search for one leaf's uplinks. It probes toward two other leaves, so that a spine is still
// found if one of them has lost its own link to that spine.
struct UplinkSearch {
  std::uint32_t leaf = 0;
  ProbeSource source;
  std::vector<const Rank*> targets;
  std::size_t sent = 0;
  std::vector<std::pair<RouteProbe, std::uint32_t>> answered;  // Each probe with its spine.
  std::set<std::uint32_t> spines;

  RouteProbe probe(std::size_t number, std::uint32_t label) const {
    const Rank& target = *targets[number % targets.size()];
    return {source.workload, source.rank, target.port.value_or(Port{}).address, label};
  }
};

// Returns a rank on `leaf` that `from` can probe: one on another host, with an address of the same
// family. Returns null if there is none.
const Rank* target_on(const Plan& plan, std::uint32_t leaf, const Rank& from) {
  const bool ipv6 = from.port && from.port->ipv6;
  for (const WorkloadPlan& workload : plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (rank.leaf == leaf && rank.host != from.host && can_send_probes(rank) && rank.port &&
          rank.port->ipv6 == ipv6) {
        return &rank;
      }
    }
  }
  return nullptr;
}

// Returns a search for each leaf that can reach another leaf.
std::vector<UplinkSearch> uplink_searches(const Plan& plan) {
  const std::vector<Leaf>& leaves = plan.topology.leaves;
  std::map<std::uint32_t, UplinkSearch> by_leaf;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t number = 0; const Rank& rank : plan.workloads[workload].ranks) {
      if (rank.leaf && can_send_probes(rank)) {
        by_leaf.try_emplace(*rank.leaf, UplinkSearch{*rank.leaf, {0, workload, number}});
      }
      ++number;
    }
  }
  std::vector<UplinkSearch> searches;
  for (auto& [leaf, search] : by_leaf) {
    const Rank& from = plan.workloads[search.source.workload].ranks[search.source.rank];
    for (std::size_t ahead = 1; ahead < leaves.size() && search.targets.size() < 2; ++ahead) {
      const auto other = static_cast<std::uint32_t>((leaf + ahead) % leaves.size());
      if (const Rank* target = target_on(plan, other, from);
          target != nullptr && leaves[other].plane == leaves[leaf].plane) {
        search.targets.push_back(target);
      }
    }
    if (!search.targets.empty()) {
      searches.push_back(std::move(search));
    }
  }
  return searches;
}

// Notes what the probes cannot tell apart, and which uplinks are down.
void add_uplink_notes(std::uint32_t max_routers, Topology& topology) {
  std::map<std::uint32_t, std::set<std::uint32_t>> spines_by_plane;
  std::map<std::uint32_t, std::size_t> leaf_count_by_spine;
  for (const Leaf& leaf : topology.leaves) {
    for (const std::uint32_t spine : leaf.spines) {
      spines_by_plane[leaf.plane].insert(spine);
      ++leaf_count_by_spine[spine];
    }
  }
  if (max_routers > kRoutersViaSpine) {
    topology.only_uplinks = true;
    topology.notes.push_back(fmt::format(
        "Some NICs are {} routers apart, so there is a third tier. Only the links up from the "
        "leaves are traced",
        max_routers));
  } else if (std::ranges::all_of(leaf_count_by_spine,
                                 [](const auto& entry) { return entry.second == 1; })) {
    topology.only_uplinks = true;
    topology.notes.emplace_back(
        "Each leaf sees the spines at different addresses, so only the links up from the leaves "
        "are traced. To show which addresses belong to one switch, give each spine's `addresses` "
        "in [topology]");
  }
  for (const Leaf& leaf : topology.leaves) {
    for (const std::uint32_t spine : spines_by_plane[leaf.plane]) {
      if (!topology.only_uplinks && std::ranges::count(leaf.spines, spine) == 0) {
        topology.notes.push_back(
            fmt::format("No probe from {} went through {}: that uplink is down", leaf.name,
                        topology.spines[spine].name));
      }
    }
  }
}

void remove_avoided_uplinks(Topology& topology) {
  std::vector<std::string> known;
  for (Leaf& leaf : topology.leaves) {
    std::erase_if(leaf.spines, [&](std::uint32_t spine) {
      const std::string& name = topology.spines[spine].name;
      return std::ranges::count(topology.avoid, name) > 0 ||
             std::ranges::count(topology.avoid, leaf.name + "/" + name) > 0;
    });
    for (const Spine& spine : topology.spines) {
      known.insert(known.end(), {spine.name, leaf.name + "/" + spine.name});
    }
  }
  for (const std::string& avoided : topology.avoid) {
    if (std::ranges::count(known, avoided) == 0) {
      fail("[topology] avoid: {} is not a SPINE or LEAF/SPINE that `crosstalk paths` shows; {}",
           quote(avoided), known.empty() ? "remove it" : suggest(avoided, known));
    }
  }
}

// Completes its own copy of the plan's topology.
class SpineSearch {
 public:
  SpineSearch(const Plan& plan, const RouteTracer& tracer)
      : plan_(plan), tracer_(tracer), topology_(plan.topology), searches_(uplink_searches(plan)) {}

  SpineDiscovery run(std::uint32_t max_routers) {
    if (searches_.empty()) {
      return {topology_};
    }
    // With no spine between two leaves, the second router is the far leaf, which a probe would
    // mistake for a spine.
    const bool has_no_spine_hop = max_routers < kRoutersViaSpine && max_routers > 0;
    if (!has_no_spine_hop || has_pinned_ports(topology_)) {
      name_leaves();
      find_uplinks();
    }
    if (std::ranges::all_of(searches_,
                            [](const UplinkSearch& search) { return search.spines.empty(); })) {
      assume_all_uplinks(has_no_spine_hop ? "The leaves are joined directly, or by a tunnel"
                                          : "No spine answered a probe");
      remove_avoided_uplinks(topology_);
      return {topology_};
    }
    for (const UplinkSearch& search : searches_) {
      topology_.leaves[search.leaf].spines.assign(search.spines.begin(), search.spines.end());
    }
    topology_.spines_answered = true;
    add_uplink_notes(max_routers, topology_);
    remove_avoided_uplinks(topology_);
    topology_.traced = probes_are_repeatable();
    if (!topology_.traced) {
      topology_.notes.emplace_back(
          "One 5-tuple took different spines: the switches hash on more than that, such as the "
          "queue pair's number, or they spray or route adaptively. The source port then does not "
          "decide the path");
      return {topology_};
    }
    return {topology_, routes()};
  }

 private:
  // Names each leaf by the address from which it answers, unless several leaves share that address,
  // as anycast gateways do.
  void name_leaves() {
    std::vector<RouteProbe> probes;
    for (const UplinkSearch& search : searches_) {
      probes.emplace_back(search.probe(0, 1)).to_spine = false;
    }
    const std::vector<std::string> routers = tracer_(probes);
    for (std::size_t index = 0; index < routers.size(); ++index) {
      Leaf& leaf = topology_.leaves[searches_[index].leaf];
      if (!routers[index].empty() && std::ranges::count(routers, routers[index]) == 1 &&
          leaf.unnamed) {
        leaf.name = routers[index];
        leaf.unnamed = false;
      }
    }
  }

  // Like trace_spines(), but a router that is not in the topology yet is added as a new spine.
  std::vector<std::optional<std::uint32_t>> trace_adding_spines(
      std::span<const RouteProbe> probes) {
    return trace_spines(topology_, probes, [&](std::span<const RouteProbe> to_send) {
      std::vector<std::string> routers = tracer_(to_send);
      auto known = spines_by_address(topology_);
      for (const std::string& router : routers) {
        if (!router.empty() && known.try_emplace(router, 0).second) {
          topology_.spines.push_back({router, {router}});
        }
      }
      return routers;
    });
  }

  // The first leaf is searched until another spine is unlikely to appear. Any other leaf also stops
  // once it has reached all the spines that are known so far.
  bool is_done(const UplinkSearch& search) const {
    const bool has_all = &search != &searches_.front() && !search.spines.empty() &&
                         search.spines.size() == topology_.spines.size();
    const std::size_t enough = kProbesPerSpine * (search.spines.size() + 1);
    return has_all || search.sent >= std::min(enough, kMaxProbesPerLeaf);
  }

  void find_uplinks() {
    while (!std::ranges::all_of(searches_, [&](const auto& search) { return is_done(search); })) {
      std::vector<RouteProbe> probes;
      std::vector<UplinkSearch*> search_of_probe;
      for (UplinkSearch& search : searches_) {
        const std::size_t end = is_done(search) ? 0 : search.sent + kProbesPerBatch;
        for (const auto labels = random_flow_labels(plan_.seed, search.leaf, search.leaf, end);
             search.sent < end; ++search.sent) {
          probes.push_back(search.probe(search.sent, labels[search.sent]));
          search_of_probe.push_back(&search);
        }
      }
      const auto spines = trace_adding_spines(probes);
      for (std::size_t index = 0; index < probes.size(); ++index) {
        if (const auto spine = spines[index]) {
          search_of_probe[index]->answered.emplace_back(probes[index], *spine);
          search_of_probe[index]->spines.insert(*spine);
        }
      }
    }
  }

  // When nothing could be traced, every leaf is taken to reach every spine that the scenario lists.
  void assume_all_uplinks(std::string_view reason) {
    topology_.notes.push_back(fmt::format(
        "{}, so the paths are unknown. Let spines send ICMP time-exceeded; or, if source ports are "
        "pinned to them, give each spine's `ports` in [topology]",
        reason));
    for (Leaf& leaf : topology_.leaves) {
      leaf.spines.resize(topology_.spines.size());
      std::iota(leaf.spines.begin(), leaf.spines.end(), 0);
    }
  }

  // Sends some probes again. One that gets no answer this time does not count as a change.
  bool probes_are_repeatable() const {
    std::vector<RouteProbe> probes;
    std::vector<std::uint32_t> first_spines;
    for (const UplinkSearch& search : searches_) {
      for (const auto& [probe, spine] :
           std::span{search.answered}.first(std::min(search.answered.size(), kRepeatedProbes))) {
        probes.push_back(probe);
        first_spines.push_back(spine);
      }
    }
    return std::ranges::equal(
        trace_spines(topology_, probes, tracer_), first_spines,
        [](auto second, std::uint32_t first) { return second.value_or(first) == first; });
  }

  std::vector<analysis::TracedRoute> routes() const {
    std::vector<analysis::TracedRoute> traced;
    for (const UplinkSearch& search : searches_) {
      for (const Rank* target : search.targets) {
        analysis::TracedRoute& route = traced.emplace_back(analysis::TracedRoute{
            plan_.workloads[search.source.workload].ranks[search.source.rank], *target});
        for (const auto& [probe, spine] : search.answered) {
          if (target->port && probe.address == target->port->address) {
            route.spines_by_port[udp_port_of(probe.label)] = spine;
          }
        }
      }
    }
    return traced;
  }

  const Plan& plan_;
  const RouteTracer& tracer_;
  Topology topology_;
  std::vector<UplinkSearch> searches_;
};

}  // namespace

bool has_pinned_ports(const Topology& topology) {
  return !topology.spines.empty() && topology.spines.front().first_port != 0;
}

SpineDiscovery discover_spines(const Plan& plan, std::uint32_t max_routers,
                               const RouteTracer& tracer) {
  return SpineSearch(plan, tracer).run(max_routers);
}

std::vector<std::optional<std::uint32_t>> trace_spines(const Topology& topology,
                                                       std::span<const RouteProbe> probes,
                                                       const RouteTracer& tracer) {
  std::vector<std::optional<std::uint32_t>> taken(probes.size());
  if (!has_pinned_ports(topology)) {
    // The tracer may add spines to the topology.
    const std::vector<std::string> routers = tracer(probes);
    const auto known = spines_by_address(topology);
    for (std::size_t index = 0; const std::string& router : routers) {
      const auto spine = known.find(router);
      taken[index++] = spine != known.end() ? std::optional(spine->second) : std::nullopt;
    }
    return taken;
  }
  const std::vector<Spine>& spines = topology.spines;
  for (std::size_t index = 0; index < probes.size(); ++index) {
    const std::uint16_t port = udp_port_of(probes[index].label);
    for (std::uint32_t spine = 0; spine < spines.size(); ++spine) {
      if (spines[spine].first_port <= port && port <= spines[spine].last_port) {
        taken[index] = spine;
      }
    }
  }
  return taken;
}

}  // namespace crosstalk::discovery
