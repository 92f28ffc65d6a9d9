#pragma once

#include <span>

#include "core/plan/plan.h"

namespace crosstalk::controller {

// For two renewals of the slowest NIC's counters.
inline constexpr Nanos kLongestQuiet = 2200ms;

// A warning for each of the plan's ports that was in use through the first `quiet` of its traces.
std::vector<std::string> warn_of_other_traffic(const Plan& plan,
                                               std::span<const CounterTrace> traces, Nanos quiet);

}  // namespace crosstalk::controller
