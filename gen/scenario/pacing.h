#pragma once

#include "gen/scenario/workloads.h"

namespace crosstalk::scenario {

// How large a shuffle's bursts are, when they come, and what holds them back. `workload` has its
// ranks, and `spec` its connections and skew.
void read_pacing(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                 ShuffleSpec& spec);

}  // namespace crosstalk::scenario
