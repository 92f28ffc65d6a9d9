#include "gen/discovery/spine_finder.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kProbesAtOnce = 32;
// After so many for each spine, the chance that one was missed is under a millionth.
constexpr std::size_t kProbesPerSpine = 14;
constexpr std::size_t kMaxProbes = 4096;
// A hash of more than the 5-tuple would give all of them their old spines once in 65,000 times.
constexpr std::size_t kRepeatedProbes = 16;
constexpr std::uint32_t kRoutersOverSpine = 3;

bool ports_are_given(const Topology& topology) {
  return !topology.spines.empty() && topology.spines.front().first_port != 0;
}

bool can_probe(const Rank& rank) {
  return rank.port && !rank.port->infiniband && rank.transport_kind != TransportKind::dpdk;
}

// On that leaf and another host, with an address of the same family. Null if there is none.
const Rank* target_on(const Plan& plan, std::uint32_t leaf, const Rank& from) {
  const bool ipv6 = from.port && from.port->ipv6;
  for (const WorkloadPlan& workload : plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (rank.leaf == leaf && rank.host != from.host && can_probe(rank) && rank.port &&
          rank.port->ipv6 == ipv6) {
        return &rank;
      }
    }
  }
  return nullptr;
}

}  // namespace

// From one leaf to two others, so that a far leaf's own missing uplink hides no spine.
struct SpineFinder::Search {
  std::uint32_t leaf = 0;
  ProbeSource from;
  std::vector<const Rank*> targets;
  std::size_t sent = 0;
  std::vector<std::pair<RouteProbe, std::uint32_t>> answered;
  std::set<std::uint32_t> spines;

  RouteProbe probe(std::size_t number, std::uint32_t label) const {
    const Rank& target = *targets[number % targets.size()];
    return {from.workload, from.rank, target.port.value_or(Port{}).address, label};
  }
};

std::vector<SpineFinder::Search> SpineFinder::searches() const {
  const std::vector<Leaf>& leaves = plan_.topology.leaves;
  std::map<std::uint32_t, Search> by_leaf;
  for (const std::uint32_t workload : all_workloads(plan_)) {
    for (std::uint32_t number = 0; const Rank& rank : plan_.workloads[workload].ranks) {
      if (rank.leaf && can_probe(rank)) {
        by_leaf.try_emplace(*rank.leaf, Search{*rank.leaf, {0, workload, number}});
      }
      ++number;
    }
  }
  std::vector<Search> all;
  for (auto& [leaf, search] : by_leaf) {
    const Rank& from = plan_.workloads[search.from.workload].ranks[search.from.rank];
    for (std::size_t ahead = 1; ahead < leaves.size() && search.targets.size() < 2; ++ahead) {
      const auto other = static_cast<std::uint32_t>((leaf + ahead) % leaves.size());
      if (const Rank* target = target_on(plan_, other, from);
          target != nullptr && leaves[other].plane == leaves[leaf].plane) {
        search.targets.push_back(target);
      }
    }
    if (!search.targets.empty()) {
      all.push_back(std::move(search));
    }
  }
  return all;
}

std::optional<std::uint32_t> SpineFinder::spine_at(const std::string& address) {
  std::vector<Spine>& spines = plan_.topology.spines;
  const auto known = std::ranges::find_if(spines, [&](const Spine& spine) {
    return spine.name == address || std::ranges::count(spine.addresses, address) > 0;
  });
  const auto number = static_cast<std::uint32_t>(known - spines.begin());
  if (number == spines.size()) {
    if (explored_) {
      return std::nullopt;
    }
    spines.push_back({address, {address}});
  }
  return number;
}

std::vector<std::optional<std::uint32_t>> SpineFinder::spines_for(
    std::span<const RouteProbe> probes) {
  std::vector<std::optional<std::uint32_t>> found(probes.size());
  const std::vector<Spine>& spines = plan_.topology.spines;
  if (!ports_are_given(plan_.topology)) {
    for (std::size_t index = 0; const std::string& router : tracer_(probes)) {
      found[index++] = router.empty() ? std::nullopt : spine_at(router);
    }
    return found;
  }
  for (std::size_t index = 0; index < probes.size(); ++index) {
    const std::uint16_t port = udp_port_of(probes[index].label);
    for (std::uint32_t spine = 0; spine < spines.size(); ++spine) {
      if (spines[spine].first_port <= port && port <= spines[spine].last_port) {
        found[index] = spine;
      }
    }
  }
  return found;
}

// By the address from which each answers, unless they share it, as anycast gateways do.
void SpineFinder::name_leaves(std::span<const Search> searches) {
  std::vector<RouteProbe> probes;
  for (const Search& search : searches) {
    probes.emplace_back(search.probe(0, 1)).to_spine = false;
  }
  const std::vector<std::string> routers = tracer_(probes);
  for (std::size_t index = 0; index < routers.size(); ++index) {
    Leaf& leaf = plan_.topology.leaves[searches[index].leaf];
    if (!routers[index].empty() && std::ranges::count(routers, routers[index]) == 1 &&
        leaf.unnamed) {
      leaf.name = routers[index];
      leaf.unnamed = false;
    }
  }
}

// The first leaf is searched well. The others stop once they have all the spines known so far.
void SpineFinder::widen(std::span<Search> searches) {
  const auto is_done = [&](const Search& search) {
    const bool has_all = &search != &searches.front() && !search.spines.empty() &&
                         search.spines.size() == plan_.topology.spines.size();
    const std::size_t enough = kProbesPerSpine * (search.spines.size() + 1);
    return has_all || search.sent >= std::min(enough, kMaxProbes);
  };
  while (!std::ranges::all_of(searches, is_done)) {
    std::vector<RouteProbe> probes;
    std::vector<Search*> owners;
    for (Search& search : searches) {
      const std::size_t end = is_done(search) ? 0 : search.sent + kProbesAtOnce;
      for (const auto labels = draw_labels(plan_.seed, search.leaf, search.leaf, end);
           search.sent < end; ++search.sent) {
        probes.push_back(search.probe(search.sent, labels[search.sent]));
        owners.push_back(&search);
      }
    }
    const auto found = spines_for(probes);
    for (std::size_t index = 0; index < probes.size(); ++index) {
      if (const auto spine = found[index]) {
        owners[index]->answered.emplace_back(probes[index], *spine);
        owners[index]->spines.insert(*spine);
      }
    }
  }
}

bool SpineFinder::is_repeatable(std::span<const Search> searches) {
  std::vector<RouteProbe> probes;
  std::vector<std::uint32_t> before;
  for (const Search& search : searches) {
    for (const auto& [probe, spine] :
         std::span{search.answered}.first(std::min(search.answered.size(), kRepeatedProbes))) {
      probes.push_back(probe);
      before.push_back(spine);
    }
  }
  return std::ranges::equal(spines_for(probes), before, [](auto again, std::uint32_t first) {
    return again.value_or(first) == first;
  });
}

void SpineFinder::describe(std::uint32_t max_routers) {
  Topology& topology = plan_.topology;
  std::map<std::uint32_t, std::set<std::uint32_t>> spines_by_plane;
  std::map<std::uint32_t, std::size_t> users;
  for (const Leaf& leaf : topology.leaves) {
    for (const std::uint32_t spine : leaf.spines) {
      spines_by_plane[leaf.plane].insert(spine);
      ++users[spine];
    }
  }
  if (max_routers > kRoutersOverSpine) {
    topology.only_uplinks = true;
    topology.notes.push_back(fmt::format(
        "Some NICs are {} routers apart, so there is a third tier. Only the links up from the "
        "leaves are traced",
        max_routers));
  } else if (std::ranges::all_of(users, [](const auto& entry) { return entry.second == 1; })) {
    topology.only_uplinks = true;
    topology.notes.emplace_back(
        "Each leaf sees the spines at other addresses, so only the links up from the leaves are "
        "traced. To tell which are one switch, give each spine's `addresses` in [topology]");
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

void SpineFinder::leave_out_avoided() {
  Topology& topology = plan_.topology;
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
      fail("[topology] avoid: {} is no SPINE or LEAF/SPINE that `crosstalk paths` shows; {}",
           quote(avoided), known.empty() ? "remove it" : suggest(avoided, known));
    }
  }
}

std::vector<analysis::TracedRoute> SpineFinder::explore(std::uint32_t max_routers) {
  Topology& topology = plan_.topology;
  std::vector<Search> all = searches();
  if (all.empty()) {
    return {};
  }
  // With no spine between two leaves, the second router is the far leaf.
  const bool hidden = max_routers < kRoutersOverSpine && max_routers > 0;
  if (!hidden || ports_are_given(topology)) {
    name_leaves(all);
    widen(all);
  }
  explored_ = true;
  const auto is_silent = [](const Search& search) { return search.spines.empty(); };
  if (std::ranges::all_of(all, is_silent)) {
    topology.notes.push_back(fmt::format(
        "{}, so the paths are unknown. Let spines send ICMP time-exceeded; or, if source ports are "
        "pinned to them, give each spine's `ports` in [topology]",
        hidden ? "The leaves are joined directly, or by a tunnel" : "No spine answered a probe"));
    for (Leaf& leaf : topology.leaves) {
      leaf.spines.resize(topology.spines.size());
      std::iota(leaf.spines.begin(), leaf.spines.end(), 0);
    }
    leave_out_avoided();
    return {};
  }
  for (const Search& search : all) {
    topology.leaves[search.leaf].spines.assign(search.spines.begin(), search.spines.end());
  }
  describe(max_routers);
  leave_out_avoided();
  topology.traced = is_repeatable(all);
  if (!topology.traced) {
    topology.notes.emplace_back(
        "One 5-tuple took different spines: the switches hash on more than that, such as the queue "
        "pair's number, or they spray or route adaptively. A source port then decides no path");
    return {};
  }
  std::vector<analysis::TracedRoute> routes;
  for (const Search& search : all) {
    for (const Rank* target : search.targets) {
      analysis::TracedRoute& route = routes.emplace_back(analysis::TracedRoute{
          plan_.workloads[search.from.workload].ranks[search.from.rank], *target});
      for (const auto& [probe, spine] : search.answered) {
        if (target->port && probe.address == target->port->address) {
          route.spines_by_port[udp_port_of(probe.label)] = spine;
        }
      }
    }
  }
  return routes;
}

}  // namespace crosstalk::controller
