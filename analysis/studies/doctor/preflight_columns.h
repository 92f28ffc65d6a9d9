#pragma once

#include "analysis/checkup.h"

namespace crosstalk::analysis {

// Fills in the report's table, and finds the ports that differ from the rest of their rail.
void compare_ports(std::span<const CheckupRow> rows, CheckupReport& report, Diagnosis& diagnosis);

// The columns that one port can fill, by title, and its driver. Unknown ones are left out.
std::vector<NamedText> facts_of(const Port& port, Carrier carrier);

}  // namespace crosstalk::analysis
