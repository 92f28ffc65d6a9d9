#pragma once

#include "analysis/sweep.h"
#include "gen/scenario/flags.h"

namespace crosstalk::scenario {

// Applies NCCL's variables to a sweep's collective, and notes which were followed and which not.
void follow_nccl_environment(const Given& environment, Problems& problems,
                             analysis::SweepPlan& sweep);

}  // namespace crosstalk::scenario
