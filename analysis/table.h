#pragma once

#include <string>

#include "analysis/summary.h"

namespace crosstalk::analysis {

// A run's results for a terminal: the slowdowns in words, a table for each workload, then findings,
// checks and the verdict.
inline constexpr std::string_view kEmulatedLine =
    "These figures are emulated: they come from Soft-RoCE or virtual ports, not from hardware.\n";

// "2.12× (1.95-2.31)".
std::string slowdown_text(const Figure& slowdown);

std::string summary_to_text(const Summary& summary);

}  // namespace crosstalk::analysis
