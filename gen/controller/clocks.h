#pragma once

#include <vector>

#include "analysis/store/run.h"
#include "gen/controller/agents.h"

// Measures how far each agent's clock is from the controller's, so that all agents can start a
// phase at the same moment, and their samples can be put on one time axis.

namespace crosstalk::controller {

// Returns an offset for each host. An agent reads its clock at some point during a ping's round
// trip, so the error is at most half of that time. The fastest of several pings is used.
std::vector<analysis::ClockOffset> measure_clocks(Agents& agents, Time origin);

}  // namespace crosstalk::controller
