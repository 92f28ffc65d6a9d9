#pragma once

#include <span>
#include <string>

#include "analysis/studies/budget/estimate.h"
#include "gen/commands/flags.h"

// Declares and parses the flags of `crosstalk estimate`, and writes the scenario for its
// --scenario.

namespace crosstalk::scenario {

std::span<const FlagInfo> estimate_flags();

// Throws one Error that lists every problem.
analysis::Pipeline read_pipeline(const FlagValues& given);

// Returns a TOML scenario that runs the estimated load beside a training job.
std::string scenario_for(const analysis::LoadEstimate& estimate);

}  // namespace crosstalk::scenario
