#pragma once

#include "core/model/shuffle_size.h"
#include "gen/scenario/workloads.h"

namespace crosstalk::scenario {

// How bytes cross: the preset, connections, blocks and TCP's manner. `workload` has its ranks.
void read_transfers(Section& section, const WorkloadPlan& workload, ShuffleSpec& spec);

}  // namespace crosstalk::scenario
