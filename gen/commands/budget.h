#pragma once

#include "analysis/studies/budget/budget.h"
#include "gen/commands/run_folder.h"
#include "gen/protocol/access.h"
#include "gen/scenario/scenario.h"

// `crosstalk budget`: searches for the highest load of one shuffle at which the scenario's checks
// still pass.

namespace crosstalk::controller {

struct BudgetOptions {
  scenario::Input input;
  Plan plan;                 // The plan that `input` requests.
  std::size_t varied = 0;    // The index of the workload whose load is varied.
  double resolution = 0.05;  // The search's precision, as a share of that workload's ceiling.
};

// Stores each trial as a run of its own within `folder`. This throws only before any load has been
// sent; a later failure is in the result.
analysis::Budget find_budget(const BudgetOptions& options, const protocol::Access& access,
                             RunFolder& folder);

}  // namespace crosstalk::controller
