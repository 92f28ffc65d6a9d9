#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "gen/commands/accept/flows/flow.h"

// Checks against the leaves' byte counters that steered flows took the spines that their probes
// did. A NIC or a switch may treat the two differently, and a trial would then test another link.

namespace crosstalk::accept {

class SteeringCheck {
 public:
  SteeringCheck(const AcceptSetup& setup, const analysis::FlowRun& run);

  // Whether a leaf's port to a flow's spine sent under half of what that flow delivered. Without
  // counters, or without the spine's name, this is false.
  bool contradicts(std::span<const Flow> flows,
                   std::span<const analysis::FlowRecord> records) const;

 private:
  const AcceptSetup& setup_;
  std::set<std::string> counted_leaves_;
  std::set<std::string> counted_spines_;  // These are device keys, not names.
  // The rate that a leaf sent to a peer, under the leaf's name and the peer's device key.
  std::map<std::pair<std::string, std::string>, BitRate> sent_;
};

}  // namespace crosstalk::accept
