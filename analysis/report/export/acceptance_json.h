#pragma once

#include <string>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/acceptance_forecast.h"
#include "analysis/studies/compare/comparison.h"

// Writes and reads accept.json, and writes what `compare --json` prints.

namespace crosstalk::analysis {

std::string acceptance_to_json(const Acceptance& acceptance);
// `path` is used only in error messages.
Acceptance acceptance_from_json(std::string_view text, const std::string& path);

std::string forecast_to_json(const AcceptanceForecast& forecast);

}  // namespace crosstalk::analysis
