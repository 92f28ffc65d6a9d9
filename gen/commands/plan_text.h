#pragma once

#include <string>

#include "core/plan/plan.h"

namespace crosstalk::controller {

// A paragraph for each check that can never be decided, and each reason why a pass would prove
// little.
std::string warnings_text(const Plan& plan);
// The ports, classes and duration of a run's load, with those warnings. Before the agents have
// answered, a short list of hosts stands in for the ports.
std::string plan_to_text(const Plan& plan);

}  // namespace crosstalk::controller
