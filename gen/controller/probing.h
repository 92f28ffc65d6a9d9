#pragma once

#include "core/plan/plan.h"
#include "gen/controller/agents.h"
#include "gen/discovery/spine_discovery.h"
#include "gen/discovery/testbed.h"

// The algorithms in gen/discovery do no I/O. These functions make the agents send their probes, and
// throw as Agents does. The ranks of `plan` must be numbered as in the agents' copies of it.

namespace crosstalk::controller {

discovery::LeafDiscovery probe_leaves(Agents& agents, const Plan& plan);

// The tracer keeps to topology.probe_rate, because switches answer probes from their CPUs. Both
// arguments must outlive it.
discovery::RouteTracer route_tracer(Agents& agents, const Plan& plan);

}  // namespace crosstalk::controller
