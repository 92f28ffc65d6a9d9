#pragma once

#include <string>

#include "analysis/summary.h"

namespace crosstalk::analysis {

// summary.json. Fields may be added; none may change or go.
std::string summary_to_json(const Summary& summary);

}  // namespace crosstalk::analysis
