#pragma once

#include <string>
#include <vector>

#include "core/model/nic_drivers.h"
#include "core/plan/plan.h"

// Applies the limits in core/model/nic_drivers.h to a plan whose ports are known.

namespace crosstalk::discovery {

// Returns the first rank whose port's driver has the limit, or null.
const Rank* rank_with_limit(const WorkloadPlan& workload, DriverLimit limit);

// Throws if a driver would make a figure wrong. Returns warnings about settings that it ignores.
std::vector<std::string> check_drivers(const Plan& plan);

// Adds a note to the topology for each collective whose NICs choose their own source ports.
void note_untraceable_flows(Plan& plan);

}  // namespace crosstalk::discovery
