#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/results/traces.h"

// Before any load, the controller watches the ports' byte counters for a moment. This finds the
// ports that someone else is already using.

namespace crosstalk::controller {

// This is long enough for the slowest NICs to update their counters twice.
inline constexpr Nanos kMaxIdleWatch = 2200ms;

// Returns a warning for each of the plan's ports that carried traffic during the first `idle_time`
// of the traces.
std::vector<std::string> warn_of_other_traffic(const Plan& plan,
                                               std::span<const CounterTrace> traces,
                                               Nanos idle_time);

}  // namespace crosstalk::controller
