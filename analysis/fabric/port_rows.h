#pragma once

#include "analysis/fabric/context.h"
#include "analysis/format/table.h"

namespace crosstalk::analysis {

// What one port counted in one priority, in like phases.
struct PortRow {
  std::string phase;
  PortId port;
  std::string peer;
  int priority = kWholePort;
  std::map<CounterKind, CounterDelta> counters;
};

// A priority in which a port saw nothing has no row.
std::vector<PortRow> port_rows(const AnalysisContext& context);

// The rows with pauses, marks, discards or errors, the gravest first.
inline constexpr std::string_view kTroubledPortsTitle = "Ports that paused, marked or lost packets";
std::optional<Table> troubled_ports(std::span<const PortRow> rows);

}  // namespace crosstalk::analysis
