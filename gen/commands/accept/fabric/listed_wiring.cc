#include "gen/commands/accept/fabric/listed_wiring.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/fabric/cabling.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

const std::string& counted_name(const ListedPlace& place) { return place.by_counters.device; }
const std::string& cabled_name(const ListedPlace& place) { return place.by_cabling.device; }
const std::string& profile_name(const ListedPlace& place) { return place.by_profile; }

std::string port_text(const scenario::SwitchPort& port) {
  return port.port.empty() ? port.device : port.device + " port " + port.port;
}

std::array<std::string, 4> aliases_of(const Nic& nic) {
  return {nic.device, nic.port.name, nic.port.cable, nic.port.rdma_device};
}

// Maps the device_key() of each name that is not empty to its index.
std::map<std::string, std::uint32_t> index_by_key(std::span<const std::string> names) {
  std::map<std::string, std::uint32_t> indexes;
  for (std::uint32_t index = 0; index < names.size(); ++index) {
    if (!names[index].empty()) {
      indexes[device_key(names[index])] = index;
    }
  }
  return indexes;
}

// A host's NICs are listed under their own names, or without a name if `takes_unnamed` says so.
template <typename Value>
const Value* find_nic(const std::map<std::pair<std::uint32_t, std::string>, Value>& listed,
                      const Nic& nic, bool takes_unnamed) {
  for (const std::string& alias : aliases_of(nic)) {
    if (const auto found = listed.find({nic.host, alias});
        !alias.empty() && found != listed.end()) {
      return &found->second;
    }
  }
  const auto found = listed.find({nic.host, ""});
  return takes_unnamed && found != listed.end() ? &found->second : nullptr;
}

}  // namespace

ListedWiring::ListedWiring(const analysis::PreflightData& inspection, const AcceptSetup& setup)
    : setup_(setup), places_(setup.nics.size()) {
  read_counters(inspection);
  read_cabling();
  read_profile();
}

void ListedWiring::read_counters(const analysis::PreflightData& inspection) {
  const std::map<PortId, std::string> peers = analysis::peers_in(inspection.traces);
  for (const CounterTrace& trace : inspection.traces) {
    if (const PortId& port = trace.id.port; port.on_switch && !trace.points.empty()) {
      CountedPort& counted = counted_[device_key(port.device)][port.name];
      counted.peer = peers.at(port);
      if (trace.id.counter_kind == CounterKind::speed_bps) {
        counted.speed = BitRate{static_cast<double>(trace.points.back().value)};
      }
    }
  }
  const analysis::Cabling cabling(inspection.plan, peers);
  for (std::size_t index = 0; const Nic& nic : setup_.nics) {
    const analysis::Cable* cable = cabling.cable_at({false, setup_.host_of(nic), nic.port.cable});
    if (const auto port = cable != nullptr ? cable->switch_port : std::nullopt) {
      places_[index].by_counters = {port->device, port->name};
    }
    ++index;
  }
}

void ListedWiring::read_cabling() {
  std::map<std::pair<std::uint32_t, std::string>, scenario::SwitchPort> listed;
  for (const scenario::HostCable& cable : setup_.options.cables.to_hosts) {
    listed[{cable.host, cable.nic}] = cable.to;
  }
  for (std::size_t index = 0; const Nic& nic : setup_.nics) {
    if (const auto* port = find_nic(listed, nic, nic.name == setup_.host_of(nic))) {
      places_[index].by_cabling = *port;
    }
    ++index;
  }
}

void ListedWiring::read_profile() {
  std::map<std::pair<std::uint32_t, std::string>, std::string> listed;
  for (const Leaf& leaf : setup_.options.profile.topology.leaves) {
    for (const auto& [host, nic] : leaf.nics) {
      listed[{host, nic}] = leaf.name;
    }
  }
  for (std::size_t index = 0; const Nic& nic : setup_.nics) {
    if (const std::string* leaf = find_nic(listed, nic, true)) {
      places_[index].by_profile = *leaf;
    }
    ++index;
  }
}

// The two can be compared only if the counters know the listed switch, or port, by the same name.
bool ListedWiring::counters_contradict(const ListedPlace& place) const {
  const auto& [counted, cabled, by_profile] = place;
  const auto ports = counted_.find(device_key(cabled.device));
  if (counted.device.empty() || ports == counted_.end()) {
    return false;
  }
  return ports->first != device_key(counted.device) ||
         (cabled.port != counted.port && ports->second.contains(cabled.port));
}

std::string ListedWiring::switch_port_of(std::size_t nic) const {
  const ListedPlace& place = places_[nic];
  return port_text(place.by_cabling.device.empty() || counters_contradict(place)
                       ? place.by_counters
                       : place.by_cabling);
}

std::vector<std::string> ListedWiring::majority_names(NameInPlace name_in) const {
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> votes;
  for (std::size_t nic = 0; nic < places_.size(); ++nic) {
    if (const std::string& name = name_in(places_[nic]); !name.empty()) {
      ++votes[{setup_.nics[nic].leaf, name}];
    }
  }
  std::vector<std::pair<std::pair<std::uint32_t, std::string>, std::size_t>> ranked(votes.begin(),
                                                                                    votes.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second; });
  std::vector<std::string> names(setup_.fabric.leaves.size());
  std::set<std::string> taken;
  for (const auto& [candidate, count] : ranked) {
    if (const auto& [leaf, name] = candidate; names[leaf].empty() && taken.insert(name).second) {
      names[leaf] = name;
    }
  }
  return names;
}

std::vector<std::string> ListedWiring::leaf_names() const {
  std::vector<std::string> best(setup_.fabric.leaves.size());
  std::set<std::string> taken;
  for (const NameInPlace name_in : {counted_name, cabled_name, profile_name}) {
    for (std::size_t leaf = 0; const std::string& name : majority_names(name_in)) {
      if (best[leaf].empty() && taken.insert(device_key(name)).second) {
        best[leaf] = name;
      }
      ++leaf;
    }
  }
  return best;
}

ListedWiring::UplinksByLeaf ListedWiring::counted_uplinks() const {
  std::set<std::string> hosts;
  std::set<std::string> nic_names;
  for (const Nic& nic : setup_.nics) {
    hosts.insert(device_key(setup_.host_of(nic)));
    std::ranges::copy(aliases_of(nic), std::inserter(nic_names, nic_names.end()));
  }
  nic_names.erase("");
  std::set<std::string> switches;
  for (const Spine& spine : setup_.options.profile.topology.spines) {
    switches.insert(device_key(spine.name));
  }
  for (const auto& [one, other] : setup_.options.cables.between_switches) {
    switches.insert({device_key(one.device), device_key(other.device)});
  }
  UplinksByLeaf by_leaf(setup_.fabric.leaves.size());
  for (const auto& [key, leaf] : index_by_key(majority_names(counted_name))) {
    for (const auto& [name, port] : counted_.at(key)) {
      const auto [device, far_port] = analysis::split_peer(port.peer);
      const std::string peer = device_key(device);
      const bool is_switch = counted_.contains(peer) || switches.contains(peer);
      if (is_switch || (!peer.empty() && !hosts.contains(peer) && !nic_names.contains(far_port))) {
        by_leaf[leaf].push_back(
            {leaf, device, name, port.speed, "the leaf itself", is_switch, true});
      }
    }
  }
  return by_leaf;
}

ListedWiring::UplinksByLeaf ListedWiring::cabled_uplinks() const {
  const auto leaves = index_by_key(majority_names(cabled_name));
  UplinksByLeaf by_leaf(setup_.fabric.leaves.size());
  for (const auto& [one, other] : setup_.options.cables.between_switches) {
    for (const auto& [near, far] : {std::pair{&one, &other}, {&other, &one}}) {
      if (const auto leaf = leaves.find(device_key(near->device)); leaf != leaves.end()) {
        by_leaf[leaf->second].push_back({.leaf = leaf->second,
                                         .spine = far->device,
                                         .port = near->port,
                                         .source = "--cabling"});
      }
    }
  }
  return by_leaf;
}

ListedWiring::UplinksByLeaf ListedWiring::earlier_uplinks() const {
  UplinksByLeaf by_leaf(setup_.fabric.leaves.size());
  for (const auto& [leaf, link] : earlier_uplinks_by_leaf(setup_)) {
    by_leaf[leaf].push_back({.leaf = leaf, .spine = link->upper, .source = "the earlier test"});
  }
  return by_leaf;
}

ListedWiring::UplinksByLeaf ListedWiring::counted_or_cabled_uplinks(
    const std::vector<std::string>& cabled_names) const {
  const UplinksByLeaf cabled = cabled_uplinks();
  UplinksByLeaf by_leaf = counted_uplinks();
  for (std::size_t leaf = 0; leaf < by_leaf.size(); ++leaf) {
    std::vector<ListedUplink>& links = by_leaf[leaf];
    // The cabling list adds the links that a leaf does not report, if both use the same names.
    if (links.empty() ||
        device_key(cabled_names[leaf]) == device_key(setup_.fabric.leaves[leaf].name)) {
      std::map<std::string, int> reported;
      for (const ListedUplink& link : links) {
        ++reported[device_key(link.spine)];
      }
      std::ranges::copy_if(cabled[leaf], std::back_inserter(links), [&](const ListedUplink& link) {
        return --reported[device_key(link.spine)] < 0;
      });
    }
  }
  return by_leaf;
}

std::vector<ListedUplink> ListedWiring::uplinks() const {
  const std::vector<FabricLeaf>& leaves = setup_.fabric.leaves;
  const std::vector<std::string> cabled_names = majority_names(cabled_name);
  UplinksByLeaf by_leaf = counted_or_cabled_uplinks(cabled_names);
  const UplinksByLeaf earlier = earlier_uplinks();
  std::map<std::string, std::uint32_t> leaf_numbers = index_by_key(cabled_names);
  leaf_numbers.merge(index_by_key(leaf_names()));
  std::map<std::string, std::set<std::uint32_t>> leaves_by_spine;
  std::map<std::uint32_t, std::size_t> leaves_by_plane;
  for (std::uint32_t leaf = 0; leaf < leaves.size(); ++leaf) {
    ++leaves_by_plane[leaves[leaf].plane];
    if (by_leaf[leaf].empty()) {
      by_leaf[leaf] = earlier[leaf];
    }
    for (const ListedUplink& link : by_leaf[leaf]) {
      leaves_by_spine[device_key(link.spine)].insert(leaf);
    }
  }
  std::vector<ListedUplink> to_spines;
  std::vector<ListedUplink> between_leaves;
  for (const std::vector<ListedUplink>& links : by_leaf) {
    for (const ListedUplink& link : links) {
      const std::string key = device_key(link.spine);
      // No traffic between the NICs can cross a switch that only one of their leaves is linked to.
      const std::size_t min_leaves =
          link.is_certain
              ? 2
              : std::max<std::size_t>(leaves_by_plane[leaves[link.leaf].plane] / 2 + 1, 2);
      if (const auto other = leaf_numbers.find(key); other != leaf_numbers.end()) {
        if (other->second > link.leaf) {
          between_leaves.push_back(link);
        }
      } else if (leaves_by_spine[key].size() >= min_leaves || !earlier[link.leaf].empty()) {
        to_spines.push_back(link);
      }
    }
  }
  const bool has_spines = !to_spines.empty() || !setup_.fabric.topology.spines.empty();
  return has_spines ? to_spines : between_leaves;
}

void ListedWiring::add_miswired_uplinks(std::vector<analysis::Finding>& findings) const {
  std::set<std::string> known;
  for (const auto& [key, ports] : counted_) {
    for (const auto& [name, port] : ports) {
      known.insert(device_key(analysis::split_peer(port.peer).first));
    }
  }
  for (const std::vector<ListedUplink>& links : cabled_uplinks()) {
    for (const ListedUplink& link : links) {
      const std::string& leaf = setup_.fabric.leaves[link.leaf].name;
      const auto ports = counted_.find(device_key(leaf));
      if (ports == counted_.end() || !ports->second.contains(link.port)) {
        continue;
      }
      const std::string peer = analysis::split_peer(ports->second.at(link.port).peer).first;
      if (!peer.empty() && device_key(peer) != device_key(link.spine) &&
          known.contains(device_key(link.spine))) {
        findings.push_back(analysis::finding_with_usual_advice(
            analysis::FindingCode::miswired, {fmt::format("{}/{}", leaf, peer)},
            fmt::format("{} reports that its port {} leads to {}, but --cabling says {}", leaf,
                        link.port, peer, link.spine)));
      }
    }
  }
}

std::vector<analysis::Finding> ListedWiring::miswired() const {
  const std::vector<std::string> cabled_names = majority_names(cabled_name);
  const std::vector<std::string> profile_names = majority_names(profile_name);
  std::vector<analysis::Finding> findings;
  for (std::size_t index = 0; const Nic& nic : setup_.nics) {
    const ListedPlace& place = places_[index++];
    const FabricLeaf& leaf = setup_.fabric.leaves[nic.leaf];
    const auto is_elsewhere = [&](const std::string& listed, const std::string& usual) {
      return !leaf.name.empty() && !listed.empty() && listed != usual;
    };
    // Where a switch confirms a cable, its neighbours' places prove nothing against it.
    const bool is_confirmed =
        device_key(place.by_counters.device) == device_key(place.by_cabling.device);
    std::string evidence;
    if (counters_contradict(place)) {
      evidence = fmt::format("the switch reports it on {}, but --cabling says {}",
                             port_text(place.by_counters), port_text(place.by_cabling));
    } else if (!is_confirmed && is_elsewhere(place.by_cabling.device, cabled_names[nic.leaf])) {
      evidence =
          fmt::format("it is on {}, but --cabling says {}", leaf.name, port_text(place.by_cabling));
    } else if (is_elsewhere(place.by_profile, profile_names[nic.leaf])) {
      evidence = fmt::format("it is on {}, but [topology] says {}", leaf.name, place.by_profile);
    }
    if (!evidence.empty()) {
      findings.push_back(analysis::finding_with_usual_advice(analysis::FindingCode::miswired,
                                                             {nic.name}, evidence));
    }
  }
  add_miswired_uplinks(findings);
  return findings;
}

}  // namespace crosstalk::accept
