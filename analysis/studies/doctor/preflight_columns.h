#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/doctor/preflight.h"

// The columns of the table of ports that `crosstalk doctor` prints: speed, PCIe, MTU, PFC and so
// on.

namespace crosstalk::analysis {

// Fills in the report's table, and finds the ports that differ from the rest of their rail. The
// ports named in `explained` have a known fault that makes them differ, so they are not compared.
void compare_ports(std::span<const PreflightRow> rows, const std::set<std::string>& explained,
                   PreflightReport& report, Diagnosis& diagnosis);

// Returns the port's driver, its congestion control and its value in each column, for `compare`.
// Values that are unknown, or that belong to the host, are left out.
std::vector<NamedText> metadata_of(const Port& port, TransportKind transport_kind);

}  // namespace crosstalk::analysis
