#pragma once

#include "core/inventory.h"

namespace crosstalk::host {

Inventory take_inventory();

// Lifts the limit on open files as far as this process may: each connection needs one.
void allow_many_files();

}  // namespace crosstalk::host
