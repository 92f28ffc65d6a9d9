#pragma once

#include <span>
#include <vector>

#include "analysis/studies/doctor/preflight.h"
#include "core/plan/plan.h"
#include "core/results/inventory.h"
#include "gen/controller/agents.h"
#include "gen/discovery/testbed.h"
#include "gen/protocol/messages.h"

// Asks the agents about their hosts and the fabric, without sending any load. The functions throw
// as Agents does.

namespace crosstalk::controller {

enum class FindSpines : std::uint8_t {
  if_crossed,  // Only if an RDMA collective of the plan sends between leaves.
  always,
};

// Sends each host its own query, and returns the replies in the order of the hosts.
std::vector<analysis::NamedHostInfo> query_hosts(Agents& agents,
                                                 std::span<const protocol::QueryHost> queries);

// Runs those of these steps that `requested` needs:
//
//   1. List each host's NICs.              QueryHost
//   2. Open the ports.                     SetPlan, Prepare
//   3. Find the leaves and planes.         Listen, SendHopProbes
//   4. Update the agents' plans.           ReorderRanks, SizeShuffle
//   5. Find the spines.                    TraceRoutes
//
// Each step works from the provisional plan that make_plan() gives for the results so far, and it
// throws what make_plan() throws. Afterwards the agents are ready for the first phase, so it can be
// called only once for each set of connections.
discovery::Testbed discover_testbed(Agents& agents, std::span<const Inventory> inventories,
                                    const Plan& requested, FindSpines find_spines);

}  // namespace crosstalk::controller
