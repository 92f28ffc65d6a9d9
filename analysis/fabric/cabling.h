#pragma once

#include <map>
#include <set>
#include <span>

#include "core/plan/plan.h"
#include "core/results/traces.h"
#include "core/util/ip_address.h"

// Matches the run's NICs to switch ports, using the peer that each switch port reports. Counters
// from both ends of a link can then be attributed to the ranks that use it.

namespace crosstalk::analysis {

// A link from one of the run's hosts to its switch.
struct Cable {
  std::string name;  // The host's name, plus the NIC's if the run uses several on that host.
  PortId nic;
  std::optional<PortId> switch_port;
  std::optional<BitRate> rate;  // The link speed that the host reports.

  // Returns text such as "gpu01 (leaf1/swp3)".
  std::string text() const;
};

// Splits a peer such as "gpu01/eth2" into its device and its port, which may be empty.
std::pair<std::string, std::string> split_peer(std::string_view text);

// Returns the peer that each port in the traces reports, or an empty string for none.
std::map<PortId, std::string> peers_in(std::span<const CounterTrace> traces);

// Which ranks share a link, and which switch port that link ends in.
class Cabling {
 public:
  // `peers` holds the other end that each port reports: "gpu01", "gpu01/eth2" or "spine1".
  Cabling(const Plan& plan, std::map<PortId, std::string> peers);

  const std::vector<Cable>& cables() const { return cables_; }
  const Cable& cable_of(std::size_t workload, std::size_t rank) const {
    return cables_[by_rank_[workload][rank]];
  }
  // Returns the workload's cables without duplicates.
  std::vector<const Cable*> cables_of(std::size_t workload) const;
  const Cable* cable_at(const PortId& port) const;

  const std::vector<PortId>& switch_ports() const { return switch_ports_; }
  // The switch ports that lead to a switch whose counters are also read, or to a known spine.
  const std::set<PortId>& uplinks() const { return uplinks_; }
  bool has_known_peer(const PortId& port) const { return !peers_.at(port).empty(); }
  // Returns the device_key() of the device at a port's other end.
  std::string far_end_of(const PortId& port) const { return parse_peer(peers_.at(port)).first; }
  // Whether that switch is at either end of an uplink.
  bool joins(const PortId& uplink, const std::string& switch_name) const;
  // The switch ports that lead to devices outside the run. This is empty unless some port is known
  // to lead to one of the run's hosts.
  const std::set<PortId>& unrelated_ports() const { return unrelated_ports_; }
  // Returns the name that findings use for a port: its cable's name, if it has a cable.
  std::string name_of(const PortId& port) const;
  // Returns text such as "gpu01 (leaf1/swp3)" or "leaf1/swp49 (to spine1)".
  std::string text_of(const PortId& port) const;

 private:
  // A device's key, and the name of one of its ports or an empty string.
  using Peer = std::pair<std::string, std::string>;
  using CablesByPeer = std::map<Peer, std::set<std::size_t>>;

  static Peer parse_peer(std::string_view text);
  // Returns every name by which a switch may refer to each cable.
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
