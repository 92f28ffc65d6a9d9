#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/discovery/testbed.h"
#include "gen/protocol/messages.h"

// Makes a run's plan from what the scenario requested and what was found on the testbed. This is
// the only place where discovery changes a plan, and it does no I/O.

namespace crosstalk::discovery {

struct PlanResult {
  Plan plan;
  std::vector<std::string> warnings;
  // The agents receive the plan before their ports and leaves are known. These messages, sent in
  // this order, give their copies the final order of ranks and the final sizes of shuffles.
  std::vector<protocol::Message> agent_updates;
};

// Applies these steps to a copy of `requested`:
//
//   1. Expand "every NIC" into one rank for each NIC of each host.   Needs testbed.host_nics.
//   2. Give each rank its port.                                      Needs testbed.host_ports.
//   3. Put each rank on its leaf.                                    Needs testbed.leaves.
//   4. Order the rings, leave out the rails that are down, fit each collective to its links, size
//      each shuffle from its `load`, and compute the ceilings.
//   5. Add the spines.                                               Needs testbed.spines.
//
// If the testbed is only partly filled, it returns the provisional plan that the next step of
// discovery needs. An assumed testbed has no leaves, so the rings keep their order. It throws if
// the request cannot run on this testbed.
PlanResult make_plan(const Plan& requested, const Testbed& testbed);

// Whether the plan stays provisional until the leaves have been discovered.
bool needs_leaf_discovery(const Plan& plan);

}  // namespace crosstalk::discovery
