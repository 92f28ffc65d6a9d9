#pragma once

#include <string>

#include "core/plan.h"

namespace crosstalk::controller {

// The ports, classes and duration of a run's load. Before agents have answered, the ranks stand in
// for the ports.
std::string plan_to_text(const Plan& plan);

}  // namespace crosstalk::controller
