#pragma once

#include "core/plan/switch_plan.h"

// The keys of [switch.counters], and the metrics that they select.

namespace crosstalk::counters {

// The valid keys of [switch.counters]: the counter kinds, some with a choice of units.
std::vector<std::string> switch_metric_keys();

// `selector` is a metric's name, optionally followed by required labels in braces. Throws if the
// key or the selector is invalid.
SwitchMetric parse_switch_metric(std::string_view key, std::string_view selector);

// Maps each key to the metric `switch_KEY_total`, or `switch_KEY` for a gauge.
std::vector<SwitchMetric> default_switch_metrics();

}  // namespace crosstalk::counters
