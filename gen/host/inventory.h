#pragma once

#include "core/results/inventory.h"

namespace crosstalk::host {

// Returns what an agent tells the controller about its host when it connects.
Inventory collect_inventory();

// Raises the soft limits on open files and locked memory to the hard limits.
void raise_limits();

}  // namespace crosstalk::host
