#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"

// Warns about a plan before any load is sent: checks that can never be decided, and reasons why a
// pass would prove little.

namespace crosstalk::analysis {

// Each warning is in whole sentences, and includes its remedy. The plan must have its ports and
// ceilings. `speed_is_assumed` says that the links' speed is kAssumedLinkRate for want of a real
// one.
std::vector<std::string> warnings_about(const Plan& plan, bool speed_is_assumed = false);

}  // namespace crosstalk::analysis
