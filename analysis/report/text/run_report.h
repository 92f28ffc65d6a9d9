#pragma once

#include <string>

#include "analysis/verdict/summary.h"

namespace crosstalk::analysis {

// A run's results for a terminal: the slowdowns in words, a table for each workload, then findings,
// checks and the verdict.
std::string summary_to_text(const Summary& summary);

}  // namespace crosstalk::analysis
