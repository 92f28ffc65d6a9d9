#pragma once

#include "analysis/studies/sweep/sweep.h"
#include "gen/commands/flags.h"

// Lets `crosstalk sweep` honour the NCCL_IB_* environment variables, so that it uses the same NICs,
// traffic class and queue pairs as nccl-tests would in the same shell.

namespace crosstalk::scenario {

// Applies the variables to the sweep's collective, and adds notes that list which were followed and
// which were ignored.
void follow_nccl_environment(const FlagValues& environment, Problems& problems,
                             analysis::SweepPlan& sweep);

}  // namespace crosstalk::scenario
