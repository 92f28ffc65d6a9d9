#pragma once

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

// The table [plan].
void read_plan_table(Section& section, Timing& timing, Monitoring& monitoring);

}  // namespace crosstalk::scenario
