#pragma once

#include <iosfwd>

#include "analysis/studies/sweep/sweep.h"
#include "gen/protocol/access.h"

namespace crosstalk::controller {

// Writes nccl-tests' table to `table` as it goes, all but the footer. It throws only before any
// load; what goes wrong later is in the report.
analysis::SweepReport run_sweep(const analysis::SweepPlan& sweep, const protocol::Access& access,
                                std::ostream& table);

}  // namespace crosstalk::controller
