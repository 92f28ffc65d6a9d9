#pragma once

#include "analysis/fabric/context.h"
#include "analysis/format/table.h"

// Lists each port's counters by phase and priority, for summary.json and for the table of ports
// that paused, marked or lost packets.

namespace crosstalk::analysis {

// What one port counted in one priority, in all phases of one kind.
struct PortRow {
  std::string phase;
  PortId port;
  std::string peer;
  int priority = kWholePort;
  std::map<CounterKind, CounterDelta> counters;
};

// A priority in which a port counted nothing has no row.
std::vector<PortRow> port_rows(const AnalysisContext& context);

inline constexpr std::string_view kTroubledPortsTitle = "Ports that paused, marked or lost packets";
// Returns the rows with pauses, marks, discards or errors, the most severe first.
std::optional<Table> troubled_ports(std::span<const PortRow> rows);

}  // namespace crosstalk::analysis
