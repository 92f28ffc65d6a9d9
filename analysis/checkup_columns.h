#pragma once

#include "analysis/checkup.h"

namespace crosstalk::analysis {

// Fills in the report's table, and finds the ports that differ from the rest of their rail.
void compare_ports(std::span<const CheckupRow> rows, CheckupReport& report, Diagnosis& diagnosis);

}  // namespace crosstalk::analysis
