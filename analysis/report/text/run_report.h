#pragma once

#include <string>

#include "analysis/verdict/summary.h"

// Lays out a run's results for a terminal. A reader sees the end of the output first, so the
// slowdowns and tables come first, then the findings, and last the checks, verdict and advice.

namespace crosstalk::analysis {

// `verbose` adds CPU headroom, clock accuracy, each rail's figures and missing evidence. It also
// adds the tables of ports and links, which otherwise appear only if something is wrong.
std::string summary_to_text(const Summary& summary, bool verbose = false);

}  // namespace crosstalk::analysis
