#pragma once

#include "analysis/studies/accept/acceptance_forecast.h"
#include "gen/commands/accept/setup.h"

// Predicts how long an acceptance test will take and how much it will store, set-up included. It
// plans the same runs as the test does, and assumes that nothing is retested.

namespace crosstalk::accept {

analysis::AcceptanceForecast forecast_of(const AcceptSetup& setup);

}  // namespace crosstalk::accept
