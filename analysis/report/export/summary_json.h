#pragma once

#include <string>

#include "analysis/studies/doctor/preflight.h"
#include "analysis/verdict/summary.h"

namespace crosstalk::analysis {

// summary.json. Fields may be added; none may change or go.
std::string summary_to_json(const Summary& summary);
// What `doctor --json` prints, under the same promise.
std::string preflight_to_json(const PreflightReport& report);

// In quotes, for those that write JSON too large to hold.
std::string json_string(std::string_view text);

}  // namespace crosstalk::analysis
