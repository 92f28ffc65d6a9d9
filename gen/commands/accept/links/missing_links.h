#pragma once

#include <vector>

#include "analysis/studies/accept/link_results.h"
#include "gen/commands/accept/setup.h"

// Compares the uplinks that probes crossed with those that should exist.

namespace crosstalk::accept {

struct UplinkInventory {
  // Every known uplink, not yet with its directions. If flows can be steered, those of
  // `Fabric::uplinks` come first. Otherwise they are those of `Fabric::listed`.
  std::vector<analysis::LinkResult> links;
  std::vector<analysis::Finding> findings;
};

UplinkInventory take_uplink_inventory(const AcceptSetup& setup);

}  // namespace crosstalk::accept
