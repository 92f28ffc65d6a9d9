#pragma once

#include <span>
#include <string>

#include "lab/switch/fabric.h"

namespace crosstalk::lab {

// The counts in OpenMetrics' text format.
std::string to_metrics(std::span<const PortCounts> ports);

}  // namespace crosstalk::lab
