#pragma once

#include <functional>
#include <string>

#include "analysis/store/run.h"

// Once a command has sent load, it must report what it measured even if something goes wrong. From
// that point, `run`, `budget` and `sweep` turn an interrupt or an error into a RunOutcome.

namespace crosstalk::controller {

struct RunOutcome {
  analysis::RunState state = analysis::RunState::complete;
  std::string reason;  // Why the run is not complete.
};

// Calls `work`. The outcome is `interrupted` if it throws Interrupted, `broken` if it throws any
// other exception, and otherwise `complete`.
RunOutcome outcome_of(const std::function<void()>& work);

}  // namespace crosstalk::controller
