#pragma once

#include <string>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metrics.h"

// Formats metrics, with their bounds and intervals, for tables and sentences.

namespace crosstalk::analysis {

// Returns text such as "≥1.20 s", or "-" if the metric is absent.
std::string cell(const Metric& metric, Unit unit);
// Returns text such as "1.95 to 2.31", where `between` is " to ".
std::string interval_cell(const Metric& metric, std::string_view between);
// Returns text such as "2.12× (1.95-2.31)".
std::string slowdown_text(const Metric& slowdown);
// Formats the value that a check measured, in the metric's unit: "41.5 ms, limit 50.0 ms", "2.12×,
// interval 1.95 to 2.31" or "false". The limit is shown only if the unit makes it look different
// from the number in the check's text.
std::string checked_value_text(const Metric& metric);

}  // namespace crosstalk::analysis
