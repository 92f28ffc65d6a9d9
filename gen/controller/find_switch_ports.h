#pragma once

#include "gen/controller/run_coordinator.h"

// Finds the switch ports of NICs that no label, LLDP metric or cabling list places. It sends light
// flows, and analysis/fabric/port_matching.h compares them with the switches' byte counters.

namespace crosstalk::controller {

// Returns how long find_switch_ports() will send, which is zero if it has nothing to find.
Nanos time_to_find_switch_ports(const RunCoordinator& coordinator);
// The coordinator must have read the switches before. It uses the result in every later phase.
void find_switch_ports(RunCoordinator& coordinator);

}  // namespace crosstalk::controller
