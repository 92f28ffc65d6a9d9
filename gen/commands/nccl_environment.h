#pragma once

#include "analysis/studies/sweep/sweep.h"
#include "gen/commands/flags.h"

namespace crosstalk::scenario {

// Applies NCCL's variables to a sweep's collective, and notes which were followed and which not.
void follow_nccl_environment(const FlagValues& environment, Problems& problems,
                             analysis::SweepPlan& sweep);

}  // namespace crosstalk::scenario
