#pragma once

#include <vector>

#include "analysis/store/run.h"
#include "gen/controller/agents.h"

namespace crosstalk::controller {

// By host. An agent reads its clock between a ping's leaving and its answer's return, so the
// quickest of several exchanges bounds the offset best.
std::vector<analysis::ClockOffset> measure_clocks(Agents& agents, Time origin);

}  // namespace crosstalk::controller
