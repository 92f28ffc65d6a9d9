#pragma once

#include "analysis/acceptance.h"
#include "gen/accept/bench.h"
#include "gen/controller/run.h"

namespace crosstalk::accept {

// Runs the stages, and adds what they show to `acceptance`. Runs that `folder` already holds are
// read, and not repeated. It throws only before any load.
void run_suite(const Orders& orders, const controller::Access& access,
               controller::RunFolder& folder, controller::LiveMetrics* metrics,
               analysis::Acceptance& acceptance);

}  // namespace crosstalk::accept
