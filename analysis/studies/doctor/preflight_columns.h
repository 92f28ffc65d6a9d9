#pragma once

#include <span>
#include <vector>

#include "analysis/studies/doctor/preflight.h"

// The columns of the table of ports that `crosstalk doctor` prints: speed, PCIe, MTU, PFC and so
// on.

namespace crosstalk::analysis {

// Fills in the report's table, and finds the ports that differ from the rest of their rail.
void compare_ports(std::span<const PreflightRow> rows, PreflightReport& report,
                   Diagnosis& diagnosis);

// Returns the port's driver, its congestion control and its value in each column, for `compare`.
// Values that are unknown, or that belong to the host, are left out.
std::vector<NamedText> metadata_of(const Port& port, TransportKind transport_kind);

}  // namespace crosstalk::analysis
