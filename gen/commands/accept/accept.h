#pragma once

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"
#include "gen/commands/run.h"

// The entry point of `crosstalk accept`. An acceptance test is a series of stored runs:
//
//   setup, fabric/        list the NICs, choose the DSCPs, and map the switches and their links
//   stage_runner          runs the stages, and retests what did not pass
//   links/                the links stage, which chooses each run from the results so far
//   schedule              decides which NICs take part in each run of the other stages
//   flows/                plans, runs and judges the tests that use steady flows
//   run_plan, plan_runs   turn the tests of pairs and rings into ordinary runs
//   judging               gives each pair and ring a verdict
//   faults                works out which NIC, cable or path is to blame
//   coverage              says what was not tested

namespace crosstalk::accept {

// Runs the requested stages, and adds their results to `acceptance`. Runs that `folder` already
// holds are read instead of repeated, which is how --resume works. It throws only before any load
// is sent. A later failure is recorded in `acceptance.state`.
void test_fabric(AcceptOptions options, const protocol::Access& access,
                 controller::RunFolder& folder, controller::LiveMetrics* metrics,
                 analysis::Acceptance& acceptance);

}  // namespace crosstalk::accept
