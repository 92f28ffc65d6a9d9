#pragma once

#include "analysis/studies/doctor/preflight.h"

namespace crosstalk::analysis {

// Fills in the report's table, and finds the ports that differ from the rest of their rail.
void compare_ports(std::span<const PreflightRow> rows, PreflightReport& report,
                   Diagnosis& diagnosis);

// The columns that one port can fill, by title, and its driver. Unknown ones are left out.
std::vector<NamedText> metadata_of(const Port& port, TransportKind transport_kind);

}  // namespace crosstalk::analysis
