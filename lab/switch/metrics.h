#pragma once

#include <span>
#include <string>

#include "lab/switch/fabric.h"

namespace crosstalk::lab {

// Formats the switches' counters in the OpenMetrics text format, under the metric names that
// crosstalk reads by default.
std::string to_metrics(std::span<const PortCounts> ports);

}  // namespace crosstalk::lab
