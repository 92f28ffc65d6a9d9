#include "analysis/fabric/cabling.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::analysis {

std::map<PortId, std::string> peers_in(std::span<const CounterTrace> traces) {
  std::map<PortId, std::string> peers;
  for (const CounterTrace& trace : traces) {
    if (!trace.points.empty()) {
      std::string& peer = peers[trace.id.port];
      peer = peer.empty() ? trace.peer : peer;
    }
  }
  return peers;
}

std::string Cable::text() const {
  return switch_port ? fmt::format("{} ({})", name, switch_port->text()) : name;
}

Cabling::Cabling(const Plan& plan, std::map<PortId, std::string> peers) : peers_(std::move(peers)) {
  add_switch_ports(add_cables(plan), plan.topology.spines);
}

std::pair<std::string, std::string> split_peer(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("/: "), text.size());
  return {std::string(text.substr(0, end)),
          std::string(trim(text.substr(std::min(end + 1, text.size()))))};
}

Cabling::Peer Cabling::parse_peer(std::string_view text) {
  auto [device, port] = split_peer(text);
  return {device_key(device), std::move(port)};
}

Cabling::CablesByPeer Cabling::add_cables(const Plan& plan) {
  CablesByPeer known_as;
  for (const WorkloadPlan& workload : plan.workloads) {
    std::vector<std::size_t>& rank_cables = by_rank_.emplace_back();
    for (const Rank& rank : workload.ranks) {
      const Port port = rank.port.value_or(Port{.cable = rank.nic});
      const PortId nic{false, plan.hosts.at(rank.host).name, port.cable};
      const auto [place, first] = by_port_.try_emplace(nic, cables_.size());
      if (first) {
        cables_.push_back(
            {.name = rank.nic.empty() ? nic.text() : rank_name(plan, rank), .nic = nic});
      }
      Cable& cable = cables_[place->second];
      cable.rate = std::max(cable.rate, port.link_rate);
      rank_cables.push_back(place->second);
      for (const std::string& alias :
           {std::string(), rank.nic, port.cable, port.name, port.rdma_device}) {
        known_as[{device_key(nic.device), alias}].insert(place->second);
      }
    }
  }
  for (Cable& cable : cables_) {
    if (known_as[{device_key(cable.nic.device), ""}].size() == 1) {
      cable.name = cable.nic.device;
    }
  }
  return known_as;
}

void Cabling::add_switch_ports(const CablesByPeer& known_as, std::span<const Spine> spines) {
  std::set<std::string> switches;
  for (const Spine& spine : spines) {
    switches.insert(device_key(spine.name));
  }
  for (const auto& [port, peer] : peers_) {
    if (port.on_switch) {
      switch_ports_.push_back(port);
      switches.insert(device_key(port.device));
    }
  }
  std::map<std::size_t, std::vector<PortId>> claims;
  for (const PortId& port : switch_ports_) {
    const Peer peer = parse_peer(peers_[port]);
    if (const auto found = known_as.find(peer); found != known_as.end()) {
      if (found->second.size() == 1) {
        claims[*found->second.begin()].push_back(port);
      }
    } else if (!peer.first.empty()) {
      (switches.contains(peer.first) ? uplinks_ : unrelated_ports_).insert(port);
    }
  }
  for (const auto& [index, ports] : claims) {
    // If two switch ports name the same host, it is unknown which of them this cable ends in.
    if (ports.size() == 1) {
      cables_[index].switch_port = ports.front();
      by_port_[ports.front()] = index;
    }
  }
  if (claims.empty()) {
    unrelated_ports_.clear();
  }
}

std::vector<const Cable*> Cabling::cables_of(std::size_t workload) const {
  std::vector<const Cable*> cables;
  for (const std::size_t index : std::set(by_rank_[workload].begin(), by_rank_[workload].end())) {
    cables.push_back(&cables_[index]);
  }
  return cables;
}

const Cable* Cabling::cable_at(const PortId& port) const {
  const auto found = by_port_.find(port);
  return found == by_port_.end() ? nullptr : &cables_[found->second];
}

bool Cabling::joins(const PortId& uplink, const std::string& switch_name) const {
  return uplink.device == switch_name ||
         parse_peer(peers_.at(uplink)).first == device_key(switch_name);
}

std::string Cabling::name_of(const PortId& port) const {
  const Cable* cable = cable_at(port);
  return cable != nullptr ? cable->name : port.text();
}

std::string Cabling::text_of(const PortId& port) const {
  if (const Cable* cable = cable_at(port)) {
    return cable->text();
  }
  const auto peer = peers_.find(port);
  return peer == peers_.end() || peer->second.empty()
             ? port.text()
             : fmt::format("{} (to {})", port.text(), peer->second);
}

}  // namespace crosstalk::analysis
