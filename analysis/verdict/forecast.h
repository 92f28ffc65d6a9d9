#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"

// Warns about a plan before any load is sent: checks that can never be decided, and reasons why a
// pass would prove little. If the agents have not been contacted, the links' speed is assumed.

namespace crosstalk::analysis {

// Each warning is in whole sentences, and includes its remedy.
std::vector<std::string> warnings_about(const Plan& plan);

}  // namespace crosstalk::analysis
