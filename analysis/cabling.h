#pragma once

#include <map>
#include <set>

#include "core/plan.h"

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

// Which ranks share a link, and which switch port that link ends in.
class Cabling {
 public:
  // `peers` are what ports say of their other ends: "gpu01", "gpu01/eth2" or "spine1".
  Cabling(const Plan& plan, const std::map<PortId, std::string>& peers);

  const std::vector<Cable>& cables() const { return cables_; }
  const Cable& cable_of(std::size_t workload, std::size_t rank) const {
    return cables_[by_rank_[workload][rank]];
  }
  // Each once.
  std::vector<const Cable*> cables_of(std::size_t workload) const;
  const Cable* cable_at(const PortId& port) const;

  const std::vector<PortId>& switch_ports() const { return switch_ports_; }
  // Those that lead to a switch whose counters are also read.
  const std::set<PortId>& uplinks() const { return uplinks_; }
  // As a finding names it: by its cable, if it has one.
  std::string name_of(const PortId& port) const;
  // "gpu01 (leaf1/swp3)", or "leaf1/swp49 (to spine1)".
  std::string text_of(const PortId& port) const;

 private:
  std::vector<Cable> cables_;
  std::vector<std::vector<std::size_t>> by_rank_;
  std::map<PortId, std::size_t> by_port_;
  std::vector<PortId> switch_ports_;
  std::set<PortId> uplinks_;
  std::map<PortId, std::string> peers_;
};

}  // namespace crosstalk::analysis
