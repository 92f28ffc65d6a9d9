#pragma once

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"
#include "gen/commands/run.h"

namespace crosstalk::accept {

// Runs the stages, and adds what they show to `acceptance`. Runs that `folder` already holds are
// read, and not repeated. It throws only before any load.
void run_suite(const AcceptOptions& options, const protocol::Access& access,
               controller::RunFolder& folder, controller::LiveMetrics* metrics,
               analysis::Acceptance& acceptance);

}  // namespace crosstalk::accept
