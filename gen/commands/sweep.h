#pragma once

#include <iosfwd>

#include "analysis/studies/sweep/sweep.h"
#include "gen/protocol/access.h"

// `crosstalk sweep`: times one collective at a series of sizes, as nccl-tests does.

namespace crosstalk::controller {

// Writes nccl-tests' table, except for its footer, to `table` row by row. This throws only before
// any load has been sent; a later failure is in the report.
analysis::SweepReport run_sweep(const analysis::SweepPlan& sweep, const protocol::Access& access,
                                std::ostream& table);

}  // namespace crosstalk::controller
