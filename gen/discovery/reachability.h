#pragma once

#include "core/plan/plan.h"
#include "gen/discovery/testbed.h"

// Checks that a workload's ranks can reach each other. make_plan() runs them, so that a workload
// that could never connect is refused with its cause instead of timing out.

namespace crosstalk::discovery {

// Throws unless all ranks use the same kind of network: InfiniBand, IPv4 or IPv6.
void require_one_network(const Plan& plan, const WorkloadPlan& workload);

// Throws if a rank must send to a rank in another plane.
void require_paths(const Plan& plan, const WorkloadPlan& workload, const LeafDiscovery& found);

}  // namespace crosstalk::discovery
