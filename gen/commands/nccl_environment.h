#pragma once

#include "analysis/studies/sweep/sweep.h"
#include "gen/commands/flags.h"

// Lets `crosstalk sweep` honour NCCL's variables, so that it uses the same NICs, traffic class,
// queue pairs and algorithms as nccl-tests would in the same shell.

namespace crosstalk::scenario {

// Applies the variables to the sweep's collective, and adds notes that list which were followed and
// which were ignored. Call it after reading the flags, which take precedence.
void follow_nccl_environment(const FlagValues& environment, const FlagReader& flags,
                             Problems& problems, analysis::SweepPlan& sweep);

}  // namespace crosstalk::scenario
