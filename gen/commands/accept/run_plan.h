#pragma once

#include <string>

#include "core/plan/plan.h"
#include "gen/commands/accept/schedule.h"

// Turns a `TestRun` into an ordinary `Plan`, which the controller runs like any scenario's, and
// predicts how long those plans will take.

namespace crosstalk::accept {

// The plan lists the workloads of the first group, then those of the second, and so on.
Plan plan_of(const AcceptSetup& setup, const TestRun& run);

// How many of the plan's workloads belong to `group`.
std::size_t workload_count(const TestRun& run, const NicGroup& group);

// A table of each stage's runs and duration, with their total. It assumes that nothing is retested.
std::string duration_forecast(const AcceptSetup& setup);

}  // namespace crosstalk::accept
