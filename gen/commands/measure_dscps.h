#pragma once

#include <vector>

#include "analysis/studies/doctor/dscp_priorities.h"
#include "gen/protocol/access.h"

// The traffic of `doctor --all-dscps`; see analysis/studies/doctor/dscp_priorities.h.

namespace crosstalk::controller {

// Sends light TCP flows in every DSCP between the ports of the doctor's plan.
std::vector<analysis::MeasuredPriorities> measure_dscp_priorities(const Plan& doctor_plan,
                                                                  const protocol::Access& access);

}  // namespace crosstalk::controller
