#pragma once

#include <span>

#include "analysis/store/run.h"
#include "core/model/steady_flow.h"
#include "gen/commands/accept/flows/flow.h"

// Reduces what the agents and the switches measured in a run of flows to its stored records.

namespace crosstalk::accept {

// `run.flows`, `flows` and `steady_flows` describe the same flows, in the same order.
void add_measurements(const AcceptSetup& setup, const Plan& plan, std::span<const Flow> flows,
                      std::span<const SteadyFlow> steady_flows, const analysis::PhaseRecord& record,
                      analysis::FlowRun& run);

}  // namespace crosstalk::accept
