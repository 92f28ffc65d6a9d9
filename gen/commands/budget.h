#pragma once

#include "analysis/studies/budget/budget.h"
#include "gen/commands/run_folder.h"
#include "gen/protocol/access.h"
#include "gen/scenario/scenario.h"

namespace crosstalk::controller {

struct BudgetOptions {
  scenario::Input input;
  Plan plan;  // As `input` gives it.
  std::size_t varied = 0;
  double resolution = 0.05;  // Of the ceiling.
};

// Each trial is a run of its own within `folder`. It throws only before any load; what goes wrong
// later is in the budget.
analysis::Budget find_budget(const BudgetOptions& options, const protocol::Access& access,
                             RunFolder& folder);

}  // namespace crosstalk::controller
