#pragma once

#include <map>
#include <set>
#include <span>

#include "core/plan/plan.h"
#include "core/results/traces.h"

namespace crosstalk::analysis {

// A link from one of the run's hosts to its switch.
struct Cable {
  std::string name;  // The host's; with the NIC's, if the run uses several there.
  PortId nic;
  std::optional<PortId> switch_port;
  std::optional<BitRate> rate;  // As the host has it.

  // "gpu01 (leaf1/swp3)".
  std::string text() const;
};

// Case and a name's domain make no difference to it.
std::string device_key(std::string_view name);

std::map<PortId, std::string> peers_in(std::span<const CounterTrace> traces);

// Which ranks share a link, and which switch port that link ends in.
class Cabling {
 public:
  // `peers` are what ports say of their other ends: "gpu01", "gpu01/eth2" or "spine1".
  Cabling(const Plan& plan, std::map<PortId, std::string> peers);

  const std::vector<Cable>& cables() const { return cables_; }
  const Cable& cable_of(std::size_t workload, std::size_t rank) const {
    return cables_[by_rank_[workload][rank]];
  }
  // Each once.
  std::vector<const Cable*> cables_of(std::size_t workload) const;
  const Cable* cable_at(const PortId& port) const;

  const std::vector<PortId>& switch_ports() const { return switch_ports_; }
  // Those that lead to a switch whose counters are also read, or to one of the topology's spines.
  const std::set<PortId>& uplinks() const { return uplinks_; }
  // The device at a port's other end, by its key.
  std::string far_end_of(const PortId& port) const { return parse_peer(peers_.at(port)).first; }
  // Whether that switch is at either end of an uplink.
  bool joins(const PortId& uplink, const std::string& switch_name) const;
  // Those known to lead to something else. None, unless some port is known to lead to the run.
  const std::set<PortId>& unrelated_ports() const { return unrelated_ports_; }
  // As a finding names it: by its cable, if it has one.
  std::string name_of(const PortId& port) const;
  // "gpu01 (leaf1/swp3)", or "leaf1/swp49 (to spine1)".
  std::string text_of(const PortId& port) const;

 private:
  // A device, and one of its ports or nothing.
  using Peer = std::pair<std::string, std::string>;
  using CablesByPeer = std::map<Peer, std::set<std::size_t>>;

  static Peer parse_peer(std::string_view text);
  // Gives every name by which a switch may know each cable.
  CablesByPeer add_cables(const Plan& plan);
  void add_switch_ports(const CablesByPeer& known_as, std::span<const Spine> spines);

  std::vector<Cable> cables_;
  std::vector<std::vector<std::size_t>> by_rank_;
  std::map<PortId, std::size_t> by_port_;
  std::vector<PortId> switch_ports_;
  std::set<PortId> uplinks_;
  std::set<PortId> unrelated_ports_;
  std::map<PortId, std::string> peers_;
};

}  // namespace crosstalk::analysis
