#pragma once

#include <string>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metrics.h"

// Formats metrics, with their bounds and intervals, for tables and sentences.

namespace crosstalk::analysis {

// "≥1.20 s"; or "-".
std::string cell(const Metric& metric, Unit unit);
// "1.95 to 2.31", where `between` is " to ".
std::string interval_cell(const Metric& metric, std::string_view between);
// "2.12× (1.95-2.31)".
std::string slowdown_text(const Metric& slowdown);

}  // namespace crosstalk::analysis
