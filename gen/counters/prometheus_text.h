#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/plan/switch_plan.h"

// Parses single lines of the Prometheus and OpenMetrics text formats. This is only the syntax;
// exposition.h maps the samples to counters. The names in the results point into the parsed text.

namespace crosstalk::counters {

// `name{label="value",...}`. The name may contain placeholders.
struct MetricSelector {
  std::string_view name;
  std::vector<NamedText> labels;
};

// `name{label="value",...} 123`.
struct MetricSample {
  std::string_view name;
  std::vector<NamedText> labels;
  long double value = 0;           // A long double holds any 64-bit count exactly.
  std::optional<Nanos> timestamp;  // On the exporter's clock.
};

// Both functions return nothing if the text is malformed.
std::optional<MetricSelector> parse_selector(std::string_view text);
std::optional<MetricSample> parse_sample(std::string_view line);

}  // namespace crosstalk::counters
