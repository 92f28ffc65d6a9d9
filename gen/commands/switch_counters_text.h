#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/counters/recorder.h"

// Tells the user, before any load, which counters the switches have, how often those are updated,
// and how long a phase must be to use them. In both functions, `found` has one set for each of the
// plan's switches.

namespace crosstalk::controller {

std::string switch_counters_text(const Plan& plan,
                                 std::span<const std::set<counters::FoundCounter>> found);
// Warns of counters that are updated too seldom for the plan's phase.
std::vector<std::string> warn_of_slow_counters(
    const Plan& plan, std::span<const std::set<counters::FoundCounter>> found);

}  // namespace crosstalk::controller
