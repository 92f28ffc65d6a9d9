#pragma once

#include "core/results/inventory.h"

namespace crosstalk::host {

Inventory take_inventory();

// On open files and locked memory, as far as this process may.
void raise_limits();

}  // namespace crosstalk::host
