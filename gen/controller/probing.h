#pragma once

#include "gen/controller/agents.h"
#include "gen/discovery/leaf_discovery.h"

// Has the agents send the probes that map a fabric. Each throws as Agents does.

namespace crosstalk::controller {

LeafDiscovery discover_leaves(Agents& agents, const Plan& plan);
// At the topology's rate, since switches answer from their CPUs.
std::vector<std::string> send_probes(Agents& agents, const Plan& plan,
                                     std::span<const RouteProbe> probes);

}  // namespace crosstalk::controller
