#pragma once

#include <string>
#include <vector>

#include "core/plan/switch_plan.h"
#include "gen/scenario/toml/section.h"

// Reads [switch.counters] and [switch.priorities], in a scenario or in a preset.

namespace crosstalk::scenario {

std::vector<SwitchMetric> read_switch_metrics(const Node& table, Problems& problems);
std::vector<QueuePriority> read_queue_priorities(const Node& table, Problems& problems);

// Describes the keys of a metric's inline table in Markdown, for the manual.
std::string switch_metric_reference();

}  // namespace crosstalk::scenario
