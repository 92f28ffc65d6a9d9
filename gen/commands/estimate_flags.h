#pragma once

#include <span>

#include "analysis/studies/budget/estimate.h"
#include "gen/commands/flags.h"

// From the estimator's flags to a pipeline, and on to the scenario that tests it.

namespace crosstalk::scenario {

std::span<const FlagInfo> estimate_flags();

// Throws one Error with every problem.
analysis::Pipeline read_pipeline(const FlagValues& given);

std::string scenario_for(const analysis::LoadEstimate& estimate);

}  // namespace crosstalk::scenario
