#pragma once

#include <string>

#include "analysis/studies/budget/budget.h"
#include "analysis/studies/budget/estimate.h"
#include "analysis/studies/doctor/path_map.h"
#include "analysis/studies/sweep/sweep.h"

// Writes what `estimate`, `sweep`, `budget` and `paths` print with --json.

namespace crosstalk::analysis {

std::string estimate_to_json(const LoadEstimate& estimate);
// A dry run has only the plan.
std::string sweep_to_json(const SweepPlan& sweep);
std::string sweep_to_json(const SweepReport& report);
std::string budget_to_json(const Budget& budget);
std::string path_map_to_json(const PathMap& map);

}  // namespace crosstalk::analysis
