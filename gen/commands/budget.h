#pragma once

#include "analysis/budget.h"
#include "gen/controller/access.h"
#include "gen/controller/run_folder.h"
#include "gen/scenario/scenario.h"

namespace crosstalk::controller {

struct BudgetOrders {
  scenario::Input input;
  Plan plan;  // As `input` gives it.
  std::size_t varied = 0;
  double resolution = 0.05;  // Of the ceiling.
};

// Each trial is a run of its own within `folder`. It throws only before any load; what goes wrong
// later is in the budget.
analysis::Budget find_budget(const BudgetOrders& orders, const Access& access, RunFolder& folder);

}  // namespace crosstalk::controller
