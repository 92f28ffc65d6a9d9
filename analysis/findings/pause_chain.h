#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/fabric/cabling.h"

// Traces PFC pauses from a congested port back towards the senders.

namespace crosstalk::analysis {

// Returns one list of names for each hop, starting with the congested switch port. Each later hop
// has the paused uplinks and hosts that send to a switch of the hop before it. The chain ends where
// no counter shows a pause, so it may stop short of the senders.
std::vector<std::vector<std::string>> trace_pauses(const Cabling& cabling, const PortId& congested,
                                                   std::span<const PortId> paused_uplinks,
                                                   std::span<const Cable* const> paused_hosts);

// "s2/swp3 -> s1/swp9 -> h1, h2". Empty if there is only one hop.
std::string pause_chain_text(std::span<const std::vector<std::string>> hops);

}  // namespace crosstalk::analysis
