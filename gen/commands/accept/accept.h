#pragma once

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"
#include "gen/commands/run.h"

// The entry point of `crosstalk accept`. An acceptance test is a series of ordinary stored runs:
//
//   setup         lists the NICs and chooses the DSCPs
//   schedule      decides which NICs take part in each run of a stage
//   run_plan      turns each run into a `Plan`
//   stage_runner  runs the plans, and retests what did not pass
//   judging       gives each group of NICs a verdict
//   faults        works out which NIC, cable or path is to blame
//   coverage      says what was not tested

namespace crosstalk::accept {

// Runs the requested stages, and adds their results to `acceptance`. Runs that `folder` already
// holds are read instead of repeated, which is how --resume works. It throws only before any load
// is sent. A later failure is recorded in `acceptance.state`.
void test_fabric(const AcceptOptions& options, const protocol::Access& access,
                 controller::RunFolder& folder, controller::LiveMetrics* metrics,
                 analysis::Acceptance& acceptance);

}  // namespace crosstalk::accept
