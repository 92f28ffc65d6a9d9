#pragma once

#include "analysis/run.h"
#include "gen/control/key.h"
#include "gen/controller/run_folder.h"

namespace crosstalk::controller {

struct Ending {
  analysis::RunState state = analysis::RunState::complete;
  std::string reason;
};

enum class Telling : std::uint8_t { all, only_progress };

// Runs `header.plan` and stores it in `folder`, phase by phase. It throws only before any load;
// what goes wrong later is the ending.
Ending run(analysis::RunHeader header, const control::Key& key, RunFolder& folder,
           Telling telling = Telling::all);

}  // namespace crosstalk::controller
