#pragma once

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

// Lengthens the default phase and deadline for slow switch counters, for the steps of jobs and for
// the stages of shuffles. It then marks the shuffles whose period is longer than a phase. Values
// that `plan_table` gives are kept, and reported if they cannot work.
void fit_timing(const Node* plan_table, Plan& plan, Problems& problems);

}  // namespace crosstalk::scenario
