#include "gen/commands/run_outcome.h"

#include <exception>

#include "gen/controller/agents.h"

namespace crosstalk::controller {

RunOutcome outcome_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Interrupted& interruption) {
    return {analysis::RunState::interrupted, interruption.what()};
  } catch (const std::exception& error) {
    return {analysis::RunState::broken, error.what()};
  }
}

}  // namespace crosstalk::controller
