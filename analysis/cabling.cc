#include "analysis/cabling.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace crosstalk::analysis {
namespace {

// Case and a name's domain make no difference.
std::string device_key(std::string_view name) {
  return lowercase(IpAddress::parse(name) ? name : name.substr(0, name.find('.')));
}

// A device, and one of its ports or nothing.
using Peer = std::pair<std::string, std::string>;

Peer parse_peer(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("/: "), text.size());
  return {device_key(text.substr(0, end)),
          std::string(trim(text.substr(std::min(end + 1, text.size()))))};
}

}  // namespace

std::string Cable::text() const {
  return switch_port ? fmt::format("{} ({})", name, switch_port->text()) : name;
}

Cabling::Cabling(const Plan& plan, const std::map<PortId, std::string>& peers) : peers_(peers) {
  std::map<Peer, std::set<std::size_t>> known_as;
  for (const WorkloadPlan& workload : plan.workloads) {
    std::vector<std::size_t>& of_ranks = by_rank_.emplace_back();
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
      of_ranks.push_back(place->second);
      for (const std::string& alias :
           {std::string(), rank.nic, port.cable, port.name, port.rdma_device}) {
        known_as[{device_key(nic.device), alias}].insert(place->second);
      }
    }
  }

  std::set<std::string> switches;
  std::map<std::size_t, std::vector<PortId>> claims;
  for (const auto& [port, peer] : peers) {
    if (port.on_switch) {
      switch_ports_.push_back(port);
      switches.insert(device_key(port.device));
    }
    if (const auto found = known_as.find(parse_peer(peer));
        found != known_as.end() && found->second.size() == 1) {
      claims[*found->second.begin()].push_back(port);
    }
  }
  for (std::size_t index = 0; index < cables_.size(); ++index) {
    Cable& cable = cables_[index];
    cable.name =
        known_as[{device_key(cable.nic.device), ""}].size() == 1 ? cable.nic.device : cable.name;
    // Of two ports that name the same host, nothing tells which is this one.
    if (claims[index].size() == 1) {
      cable.switch_port = claims[index].front();
      by_port_[claims[index].front()] = index;
    }
  }
  for (const PortId& port : switch_ports_) {
    if (switches.contains(parse_peer(peers.at(port)).first)) {
      uplinks_.insert(port);
    }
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
