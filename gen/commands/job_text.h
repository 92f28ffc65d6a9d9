#pragma once

#include <string>

#include "core/plan/plan.h"

namespace crosstalk::controller {

// Lists what one step of a placed job sends across the network, with a line for each operation.
// The last line has no end.
std::string job_details(const WorkloadPlan& job);

}  // namespace crosstalk::controller
