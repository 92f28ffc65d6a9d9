#pragma once

#include <map>

#include "core/plan/switch_plan.h"
#include "gen/counters/source.h"

// Maps the metrics that a switch's exporter serves, in the Prometheus or OpenMetrics text format,
// to counter readings. The scenario's [switch.counters] table defines the mapping.

namespace crosstalk::counters {

// The valid keys of [switch.counters]: the counter kinds, some with a choice of units.
std::vector<std::string> switch_metric_keys();

// `selector` is a metric's name, optionally followed by required labels in braces. Throws if the
// key or the selector is invalid.
SwitchMetric parse_switch_metric(std::string_view key, std::string_view selector);

// Maps each key to the metric `switch_KEY_total`, or `switch_KEY` for a gauge.
std::vector<SwitchMetric> default_switch_metrics();

// Reads the responses of one endpoint. It remembers which label distinguishes the endpoint's
// switches, so that a switch keeps its name when another is missing from a response.
class ExpositionReader {
 public:
  explicit ExpositionReader(SwitchPlan plan) : plan_(std::move(plan)) {}

  // Returns the readings that the plan maps. Samples with the same switch, port, priority and
  // counter kind are summed. Throws if the text is malformed, has no mapped metric, or mixes
  // switches that cannot be told apart.
  std::vector<Reading> read(std::string_view text);

 private:
  const std::string& switch_name_for(std::string_view value);

  SwitchPlan plan_;
  // The detected label, for samples without the plan's switch label.
  std::string switch_label_;
  // The keys are values of that label.
  std::map<std::string, std::string, std::less<>> switch_names_;
};

}  // namespace crosstalk::counters
