#pragma once

#include "analysis/run.h"
#include "gen/controller/access.h"
#include "gen/controller/live_metrics.h"
#include "gen/controller/run_folder.h"

namespace crosstalk::controller {

struct Ending {
  analysis::RunState state = analysis::RunState::complete;
  std::string reason;
};

struct Telling {
  bool all = true;  // Or else only a bar of progress.
  LiveMetrics* metrics = nullptr;
};

// ISO 8601, in UTC.
std::string time_of_day_text();

// Runs `header.plan` and stores it in `folder`, phase by phase. It throws only before any load;
// what goes wrong later is the ending.
Ending run(analysis::RunHeader header, const Access& access, RunFolder& folder, Telling telling);

}  // namespace crosstalk::controller
