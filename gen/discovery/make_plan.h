#pragma once

#include "analysis/studies/doctor/preflight.h"
#include "gen/discovery/leaf_discovery.h"
#include "gen/protocol/messages.h"

// What a plan takes from the hosts and the fabric, once they are known. All of it is pure.

namespace crosstalk::controller {

// For collectives that asked for every NIC. Gives warnings of the ports that it leaves out.
std::vector<std::string> assign_every_nic(Plan& plan,
                                          std::span<const analysis::NamedHostInfo> hosts);

// The scenario's own leaves stand, if it has any.
void adopt_leaves(Plan& plan, const LeafDiscovery& leaf_discovery);

// Orders a collective by its leaves, without any rail that is down. Throws if all are, or if the
// order needs a leaf that is unknown.
protocol::ReorderRanks rank_order_for(const Plan& plan, std::uint32_t workload,
                                      const LeafDiscovery& leaf_discovery);

// Throws if one of its ranks must send to another that no path leads to.
void require_paths(const Plan& plan, const WorkloadPlan& workload,
                   const LeafDiscovery& leaf_discovery);

}  // namespace crosstalk::controller
