#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"

// What can be told of a run before any load: checks that can never be decided, and reasons why a
// pass would prove little. Where the agents have not answered, it assumes each link's speed.

namespace crosstalk::analysis {

// Each is a whole sentence, with its remedy.
std::vector<std::string> warnings_about(const Plan& plan);

}  // namespace crosstalk::analysis
