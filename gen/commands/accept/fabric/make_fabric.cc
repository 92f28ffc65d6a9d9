#include "gen/commands/accept/fabric/make_fabric.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/fabric/cabling.h"
#include "core/model/ceiling.h"
#include "core/model/nic_drivers.h"
#include "core/model/pcie.h"
#include "core/util/text.h"
#include "gen/commands/accept/fabric/listed_wiring.h"
#include "gen/discovery/spine_discovery.h"

namespace crosstalk::accept {
namespace {

// No single switch is taken to have more ports than this, unless something names it.
constexpr std::size_t kMaxNicsOnOneSwitch = 512;
constexpr std::size_t kAssumedNicsPerLeaf = 32;
// A host sends at most this much over kernel TCP at once, or one NIC's rate if that is more.
constexpr BitRate kMaxTcpPerHost{400e9};

// What decides which NICs share a leaf.
struct LeafKey {
  std::optional<std::uint32_t> discovered;
  std::string listed;
  std::size_t rail = 0;  // Used only if neither of the others is known.

  auto operator<=>(const LeafKey&) const = default;
};

std::vector<std::optional<std::uint32_t>> discovered_leaves(const Plan& inspected,
                                                            const AcceptSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::uint32_t> by_nic;
  for (std::uint32_t number = 0; const Leaf& leaf : inspected.topology.leaves) {
    for (const auto& [host, cable] : leaf.nics) {
      by_nic[{inspected.hosts[host].name, cable}] = number;
    }
    ++number;
  }
  std::vector<std::optional<std::uint32_t>> leaves;
  for (const Nic& nic : setup.nics) {
    const auto found = by_nic.find({setup.host_of(nic), nic.port.cable});
    leaves.push_back(found != by_nic.end() ? std::optional(found->second) : std::nullopt);
  }
  return leaves;
}

// Probes cannot tell switches apart behind a bridge or a tunnel, so there the lists decide.
std::string listed_leaf(const ListedPlace& place, std::uint32_t max_routers) {
  if (max_routers >= discovery::kRoutersViaSpine) {
    return {};
  }
  if (!place.by_profile.empty() || max_routers > 1) {
    return place.by_profile;
  }
  return place.by_counters.device.empty() && max_routers == 0 ? place.by_cabling.device
                                                              : place.by_counters.device;
}

std::vector<LeafKey> leaf_keys(const analysis::PreflightData& inspection,
                               const ListedWiring& wiring, const AcceptSetup& setup) {
  std::vector<LeafKey> keys;
  // A NIC that the lists omit stays with the first listed NIC that probes could not tell it from.
  std::map<std::pair<std::optional<std::uint32_t>, std::size_t>, std::string> first_listed;
  for (std::size_t nic = 0; const auto discovered : discovered_leaves(inspection.plan, setup)) {
    keys.push_back({discovered, listed_leaf(wiring.place_of(nic), inspection.max_routers)});
    if (!keys.back().listed.empty()) {
      first_listed.try_emplace({discovered, setup.nics[nic].rail}, keys.back().listed);
    }
    ++nic;
  }
  for (std::size_t nic = 0; LeafKey & key : keys) {
    const std::size_t rail = setup.nics[nic++].rail;
    key.listed = key.listed.empty() ? first_listed[{key.discovered, rail}] : key.listed;
    key.rail = key.discovered || !key.listed.empty() ? 0 : rail;
  }
  return keys;
}

// Returns the discovered leaf that each leaf is, or is part of.
std::vector<const Leaf*> add_leaves(std::span<const LeafKey> keys, AcceptSetup& setup) {
  Fabric& fabric = setup.fabric;
  const std::vector<Leaf>& discovered = fabric.topology.leaves;
  std::map<std::size_t, std::uint32_t> plane_of_rail;
  for (std::size_t nic = 0; nic < keys.size(); ++nic) {
    if (const auto leaf = keys[nic].discovered) {
      plane_of_rail.try_emplace(setup.nics[nic].rail, discovered[*leaf].plane);
    }
  }
  std::map<LeafKey, std::uint32_t> numbers;
  std::vector<const Leaf*> origins;
  for (std::size_t index = 0; const LeafKey& key : keys) {
    Nic& nic = setup.nics[index];
    const auto [entry, is_new] = numbers.try_emplace(key, fabric.leaves.size());
    if (is_new) {
      const Leaf* origin =
          origins.emplace_back(key.discovered ? &discovered[*key.discovered] : nullptr);
      const std::string address = origin != nullptr ? origin->name : "";
      fabric.leaves.push_back(
          {.name = key.listed.empty() ? address : key.listed,
           .address = address,
           .is_unnamed = key.listed.empty() && origin != nullptr && origin->unnamed,
           .plane = origin != nullptr ? origin->plane : plane_of_rail[nic.rail],
           .spines_seen =
               origin != nullptr && fabric.topology.spines_answered ? origin->spines.size() : 0});
    }
    nic.leaf = entry->second;
    fabric.leaves[nic.leaf].nics.push_back(index++);
  }
  return origins;
}

// Sets each NIC's rate, and the limits that the NICs of one PCIe link or one host share.
void add_nic_limits(AcceptSetup& setup) {
  const TransportKind transport = setup.options.transport;
  std::map<std::pair<std::uint32_t, std::string>, std::pair<BitRate, std::vector<Nic*>>> groups;
  for (Nic& nic : setup.nics) {
    nic.rate = nic.link_rate();
    const auto on_link = link_payload_rate(nic.port, transport, nic.port.mtu);
    if (const auto payload = payload_rate(nic.port, transport, nic.port.mtu);
        payload && on_link && *payload < *on_link) {
      nic.rate.per_second *= payload->per_second / on_link->per_second;
    }
    const auto share = [&](const std::string& name, BitRate limit) {
      groups.try_emplace({nic.host, name}, limit, std::vector<Nic*>{})
          .first->second.second.push_back(&nic);
    };
    for (const PcieLink& link : pcie_links_of(nic.port)) {
      share(link.slot, {kMinPciePayloadShare * link.rate.per_second});
    }
    if (transport != TransportKind::rdma) {
      share("its CPUs", kMaxTcpPerHost);
    }
  }
  for (auto& [name, group] : groups) {
    auto& [limit, nics] = group;
    double total = 0;
    for (const Nic* nic : nics) {
      limit = std::max(limit, nic->rate);
      total += nic->rate.per_second;
    }
    if (total > limit.per_second) {
      for (Nic* nic : nics) {
        nic->shared_limits.push_back(setup.fabric.shared_limits.size());
      }
      setup.fabric.shared_limits.push_back(limit);
    }
  }
}

// A leaf that reports a lower speed than most uplinks have is still held to that usual speed.
void set_uplink_rates(AcceptSetup& setup) {
  Fabric& fabric = setup.fabric;
  std::map<BitRate, std::size_t, std::greater<>> counts;
  std::map<std::uint32_t, BitRate> slowest_by_leaf;
  for (const ListedUplink& link : fabric.listed) {
    if (link.speed && !link.is_down()) {
      ++counts[*link.speed];
      BitRate& slowest = slowest_by_leaf.try_emplace(link.leaf, *link.speed).first->second;
      slowest = std::min(slowest, *link.speed);
    }
  }
  const auto stated = setup.options.profile.topology.uplink_rate;
  fabric.uplink_rate_is_assumed = !stated && counts.empty();
  const BitRate usual = counts.empty()
                            ? setup.median_link_rate
                            : std::ranges::max_element(counts, {}, [](const auto& entry) {
                                return entry.second;
                              })->first;
  for (std::uint32_t number = 0; FabricLeaf & leaf : fabric.leaves) {
    leaf.uplink_rate = stated.value_or(std::max(usual, slowest_by_leaf[number++]));
  }
}

bool has_parallel_uplinks(const Fabric& fabric) {
  std::set<std::pair<std::uint32_t, std::string>> seen;
  return !std::ranges::all_of(fabric.listed, [&](const ListedUplink& link) {
    return seen.emplace(link.leaf, device_key(link.spine)).second;
  });
}

std::string why_flows_cannot_be_steered(const AcceptSetup& setup, std::uint32_t max_routers) {
  const Topology& topology = setup.fabric.topology;
  const bool over_rdma = setup.options.transport == TransportKind::rdma;
  if (discovery::has_pinned_ports(topology) && !over_rdma) {
    return "the spines' `ports` in [topology] apply only to RoCE";
  }
  if (!discovery::has_pinned_ports(topology) && !topology.spines_answered) {
    return "no spine answered a probe";
  }
  if (!discovery::has_pinned_ports(topology) && !topology.traced) {
    return "packets with one 5-tuple took different spines";
  }
  if (topology.only_uplinks && max_routers <= discovery::kRoutersViaSpine) {
    return "each leaf sees the spines at other addresses, and [topology] does not say which belong "
           "together";
  }
  if (has_parallel_uplinks(setup.fabric)) {
    return "a leaf has several links to one spine, which probes cannot tell apart";
  }
  const auto ignores_label = std::ranges::find_if(setup.nics, [&](const Nic& nic) {
    return over_rdma && has_limit(nic.port, DriverLimit::ignores_flow_label);
  });
  return ignores_label == setup.nics.end()
             ? ""
             : fmt::format("the {} driver may choose RoCE's source ports itself",
                           ignores_label->port.driver);
}

void add_spines(AcceptSetup& setup) {
  Fabric& fabric = setup.fabric;
  std::map<std::string, std::string> earlier_names;
  for (const auto& [leaf, link] : earlier_uplinks_by_leaf(setup)) {
    earlier_names[link->spine_address] = link->upper;
  }
  for (const Spine& spine : fabric.topology.spines) {
    const std::string address = !spine.addresses.empty()       ? spine.addresses.front()
                                : IpAddress::parse(spine.name) ? spine.name
                                                               : "";
    const auto earlier = earlier_names.find(address);
    fabric.spines.push_back(
        {spine.name == address && earlier != earlier_names.end() ? earlier->second : spine.name,
         address});
  }
}

// A leaf is expected to have every spine that a leaf with which it shares a spine has.
void add_steered_uplinks(std::span<const Leaf* const> origins, Fabric& fabric) {
  std::vector<std::uint32_t> all(fabric.spines.size());
  std::iota(all.begin(), all.end(), 0);
  const auto spines_of = [&](std::size_t leaf) -> std::span<const std::uint32_t> {
    if (fabric.leaves[leaf].name.empty()) {
      return {};
    }
    return discovery::has_pinned_ports(fabric.topology) || origins[leaf] == nullptr
               ? all
               : origins[leaf]->spines;
  };
  // Each pod is a set of spines, numbered by one of its members.
  std::vector<std::uint32_t> pod_of = all;
  for (std::size_t leaf = 0; leaf < origins.size(); ++leaf) {
    for (const std::uint32_t spine : spines_of(leaf)) {
      if (const auto [old_pod, new_pod] = std::pair{pod_of[spine], pod_of[spines_of(leaf).front()]};
          old_pod != new_pod) {
        std::ranges::replace(pod_of, old_pod, new_pod);
      }
    }
  }
  for (std::uint32_t leaf = 0; leaf < origins.size(); ++leaf) {
    const auto seen = spines_of(leaf);
    for (std::uint32_t spine = 0; !seen.empty() && spine < all.size(); ++spine) {
      if (pod_of[spine] == pod_of[seen.front()]) {
        fabric.add_uplink({leaf, spine,
                           std::ranges::binary_search(seen, spine) ? Uplink::State::usable
                                                                   : Uplink::State::unseen});
      }
    }
  }
}

void add_unsteered_uplinks(std::span<const Leaf* const> origins, Fabric& fabric) {
  std::map<std::uint32_t, std::vector<std::uint32_t>> leaves_by_plane;
  for (std::uint32_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) {
    if (!fabric.leaves[leaf].name.empty()) {
      leaves_by_plane[fabric.leaves[leaf].plane].push_back(leaf);
    }
  }
  const std::vector<std::size_t> counts = fabric.uplink_counts();
  const bool has_list = !fabric.listed.empty();
  for (const auto& [plane, leaves] : leaves_by_plane) {
    if (leaves.size() < 2) {
      continue;
    }
    fabric.spines.emplace_back();
    for (const std::uint32_t leaf : leaves) {
      fabric.add_uplink({leaf, static_cast<std::uint32_t>(fabric.spines.size() - 1)});
      if (counts[leaf] > 0) {
        continue;
      }
      if (fabric.leaves[leaf].spines_seen > 0) {
        for (const std::uint32_t spine : origins[leaf]->spines) {
          fabric.listed.push_back({.leaf = leaf, .spine = fabric.topology.spines[spine].name});
        }
      } else if (!has_list || !fabric.topology.spines.empty()) {
        fabric.why_links_may_be_unknown =
            "nothing lists the uplinks of " + fabric.leaves[leaf].name;
      }
    }
  }
}

void note_unknown_links(std::uint32_t max_routers, Fabric& fabric) {
  if (max_routers > discovery::kRoutersViaSpine) {
    fabric.why_links_may_be_unknown = "the fabric has a third tier, whose links cannot be traced";
  }
  for (const FabricLeaf& leaf : fabric.leaves) {
    const bool is_anonymous = max_routers == 0 && leaf.is_unnamed;
    fabric.may_be_bridged |= is_anonymous;
    if (leaf.name.empty() || (is_anonymous && leaf.nics.size() > kMaxNicsOnOneSwitch)) {
      fabric.why_links_may_be_unknown = "it is not known which leaf each NIC is on";
    }
  }
}

void apply_wiring(const ListedWiring& wiring, AcceptSetup& setup) {
  for (std::size_t leaf = 0; const std::string& name : wiring.leaf_names()) {
    if (FabricLeaf& own = setup.fabric.leaves[leaf++]; !name.empty() && !own.name.empty()) {
      own.name = name;
      own.is_unnamed = false;
    }
  }
  for (std::size_t index = 0; Nic & nic : setup.nics) {
    const scenario::SwitchPort& counted = wiring.place_of(index).by_counters;
    nic.counted_port = {true, counted.device, counted.port};
    nic.switch_port = wiring.switch_port_of(index++);
  }
  setup.fabric.listed = wiring.uplinks();
  add_nic_limits(setup);
  set_uplink_rates(setup);
}

}  // namespace

void make_fabric(const analysis::PreflightData& inspection, AcceptSetup& setup) {
  Fabric& fabric = setup.fabric;
  fabric = {.topology = inspection.plan.topology};
  const ListedWiring wiring(inspection, setup);
  const std::vector<const Leaf*> origins = add_leaves(leaf_keys(inspection, wiring, setup), setup);
  apply_wiring(wiring, setup);
  for (const CounterTrace& trace : inspection.traces) {
    if (trace.id.port.on_switch) {
      fabric.counted_switches.insert(device_key(trace.id.port.device));
    }
  }
  fabric.miswired = wiring.miswired();
  fabric.why_unsteered = why_flows_cannot_be_steered(setup, inspection.max_routers);
  if (fabric.can_steer()) {
    add_spines(setup);
    add_steered_uplinks(origins, fabric);
  } else {
    add_unsteered_uplinks(origins, fabric);
  }
  note_unknown_links(inspection.max_routers, fabric);
  mark_avoided_uplinks(setup);
}

void assume_fabric(AcceptSetup& setup) {
  const analysis::PreflightData nothing;
  const ListedWiring wiring(nothing, setup);
  std::vector<LeafKey> keys = leaf_keys(nothing, wiring, setup);
  std::map<std::size_t, std::size_t> unlisted_by_rail;
  for (LeafKey& key : keys) {
    if (key.listed.empty()) {
      key.listed =
          fmt::format("{} {}", key.rail, unlisted_by_rail[key.rail]++ / kAssumedNicsPerLeaf);
    }
  }
  add_leaves(keys, setup);
  apply_wiring(wiring, setup);
  Fabric& fabric = setup.fabric;
  std::size_t spine_count = setup.options.profile.topology.spines.size();
  std::size_t largest_leaf = 0;
  std::vector<std::size_t> listed_counts(fabric.leaves.size());
  for (const ListedUplink& link : fabric.listed) {
    spine_count = std::max(spine_count, ++listed_counts[link.leaf]);
  }
  for (const FabricLeaf& leaf : fabric.leaves) {
    largest_leaf = std::max(largest_leaf, leaf.nics.size());
  }
  fabric.spines.resize(fabric.leaves.size() < 2 ? 0 : spine_count > 0 ? spine_count : largest_leaf);
  for (std::uint32_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) {
    for (std::uint32_t spine = 0; spine < fabric.spines.size(); ++spine) {
      fabric.add_uplink({leaf, spine});
    }
  }
}

void mark_avoided_uplinks(AcceptSetup& setup) {
  Fabric& fabric = setup.fabric;
  std::set<std::string> avoided;
  std::ranges::transform(setup.options.profile.topology.avoid,
                         std::inserter(avoided, avoided.end()), lowercase);
  const auto is_avoided = [&](std::uint32_t leaf, const std::string& spine) {
    return !avoided.empty() &&
           (avoided.contains(lowercase(spine)) ||
            avoided.contains(lowercase(fabric.leaves[leaf].name + "/" + spine)) ||
            avoided.contains(lowercase(fabric.leaves[leaf].address + "/" + spine)));
  };
  for (Uplink& uplink : fabric.uplinks) {
    if (const FabricSpine& spine = fabric.spines[uplink.spine];
        is_avoided(uplink.leaf, spine.name) || is_avoided(uplink.leaf, spine.address)) {
      uplink.state = Uplink::State::avoided;
    }
  }
  std::erase_if(fabric.listed,
                [&](const ListedUplink& link) { return is_avoided(link.leaf, link.spine); });
}

std::optional<double> oversubscription_of(const AcceptSetup& setup) {
  std::optional<double> highest;
  for (std::size_t number = 0; const std::size_t uplinks : setup.fabric.uplink_counts()) {
    const FabricLeaf& leaf = setup.fabric.leaves[number++];
    double nic_rates = 0;
    for (const std::size_t nic : leaf.nics) {
      nic_rates += setup.nics[nic].link_rate().per_second;
    }
    if (uplinks > 0) {
      highest = std::max(highest.value_or(0),
                         nic_rates / (static_cast<double>(uplinks) * leaf.uplink_rate.per_second));
    }
  }
  return highest;
}

}  // namespace crosstalk::accept
