#pragma once

#include "gen/scenario/workloads/common_keys.h"

// The keys of one entry in a shuffle's `stages`, and the rules for a shuffle that has them.

namespace crosstalk::scenario {

Stage read_stage(Section& section);
std::string stage_reference();

// Sets the period and the mean burst, and refuses the keys that would set them too.
void apply_stages(Section& section, ShuffleSpec& spec);

}  // namespace crosstalk::scenario
