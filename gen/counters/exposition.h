#pragma once

#include <map>

#include "core/plan/switch_plan.h"
#include "gen/counters/source.h"

// The text format of Prometheus and OpenMetrics.

namespace crosstalk::counters {

// What a scenario may name in [switch.counters]: the meanings, with a choice of units.
std::vector<std::string> switch_metric_keys();

// `selector` is a metric's name, with any labels that it must have in braces. Throws if it is not.
SwitchMetric parse_switch_metric(std::string_view key, std::string_view selector);

// For each key, `switch_KEY_total`; or `switch_KEY` for a gauge.
std::vector<SwitchMetric> default_switch_metrics();

// Reads one endpoint's answers. It remembers which label tells its switches apart, so that each
// keeps its name when another is missing from an answer.
class ExpositionReader {
 public:
  explicit ExpositionReader(SwitchPlan plan) : plan_(std::move(plan)) {}

  // The samples that the plan maps. Those of one switch, port, priority and meaning are summed.
  // Throws if the text is no exposition, holds none of them, or mixes switches that have no names.
  std::vector<Reading> read(std::string_view text);

 private:
  const std::string& name_for(std::string_view value);

  SwitchPlan plan_;
  std::string switch_label_;                               // For samples that lack the plan's own.
  std::map<std::string, std::string, std::less<>> names_;  // By that label's value.
};

}  // namespace crosstalk::counters
