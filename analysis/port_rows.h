#pragma once

#include "analysis/evidence.h"

namespace crosstalk::analysis {

// What one port counted in one priority, in like phases.
struct PortRow {
  std::string phase;
  PortId port;
  std::string peer;
  int priority = kWholePort;
  std::map<Meaning, Tally> counters;
};

// A priority in which a port saw nothing has no row.
std::vector<PortRow> port_rows(const Evidence& evidence);

// For a terminal: the rows with pauses, marks, discards or errors, the gravest first.
std::string troubled_ports_text(std::span<const PortRow> rows);

}  // namespace crosstalk::analysis
