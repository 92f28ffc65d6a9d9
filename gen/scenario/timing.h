#pragma once

#include "core/plan.h"
#include "gen/scenario/section.h"

namespace crosstalk::scenario {

// The table [plan].
void read_plan_table(Section& section, Timing& timing, Watching& watching);

}  // namespace crosstalk::scenario
