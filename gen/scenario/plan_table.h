#pragma once

#include <string>

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

// A scenario's [plan] table, which sets the timing of a run and what it monitors.

namespace crosstalk::scenario {

void read_plan_table(const Node& table, Timing& timing, Monitoring& monitoring, Problems& problems);

// Describes the table's keys in Markdown, for the manual.
std::string plan_table_reference();

}  // namespace crosstalk::scenario
