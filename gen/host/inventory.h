#pragma once

#include "core/plan/host.h"
#include "core/results/inventory.h"

namespace crosstalk::host {

// Returns what an agent tells the controller about its host when it connects.
Inventory collect_inventory();

// Returns a warning if this kernel's driver may give the port's RoCE data the wrong DSCP.
std::optional<std::string> warn_of_traffic_class(const Port& port, std::string_view kernel);

// Raises the soft limits on open files and locked memory to the hard limits.
void raise_limits();

}  // namespace crosstalk::host
