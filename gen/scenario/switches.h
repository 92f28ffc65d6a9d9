#pragma once

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

SwitchPlan read_switch(Section& section, const Timing& timing, Problems& problems);

// `list` has URLs or NAME=URL, parted by commas. One that names a switch of `switches` moves it;
// any other is added, with the default names for its metrics.
void add_listed_switches(std::string_view list, const Timing& timing,
                         std::vector<SwitchPlan>& switches);

}  // namespace crosstalk::scenario
