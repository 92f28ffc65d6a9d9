#pragma once

#include "core/switch_plan.h"
#include "gen/counters/source.h"

// The text format of Prometheus and OpenMetrics.

namespace crosstalk::counters {

// What a scenario may name in [switch.counters]: the meanings, with a choice of units.
std::vector<std::string> metric_keys();

// `selector` is a metric's name, with any labels that it must have in braces. Throws if it is not.
Metric parse_metric(std::string_view key, std::string_view selector);

// For each key, `switch_KEY_total`; or `switch_KEY` for a gauge.
std::vector<Metric> default_metrics();

// The samples that `plan` maps. Those of one port, priority and meaning are summed. Throws if the
// text is no exposition, or holds none of them.
std::vector<Reading> read_exposition(std::string_view text, const SwitchPlan& plan);

}  // namespace crosstalk::counters
