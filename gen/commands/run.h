#pragma once

#include "analysis/store/run.h"
#include "gen/commands/run_folder.h"
#include "gen/controller/live_metrics.h"
#include "gen/protocol/access.h"

namespace crosstalk::controller {

struct RunOutcome {
  analysis::RunState state = analysis::RunState::complete;
  std::string reason;
};

struct ProgressOptions {
  bool all = true;  // Or else only a bar of progress.
  LiveMetrics* metrics = nullptr;
};

// ISO 8601, in UTC.
std::string time_of_day_text();

// Runs `header.plan` and stores it in `folder`, phase by phase. It throws only before any load;
// what goes wrong later is the ending.
RunOutcome run(analysis::RunHeader header, const protocol::Access& access, RunFolder& folder,
               ProgressOptions progress_options);

}  // namespace crosstalk::controller
