#pragma once

#include "analysis/evidence.h"
#include "analysis/figures.h"

namespace crosstalk::analysis {

// Those under `counters`: what the workload's ports counted in its priority.
std::vector<Figures::Entry> counter_figures(const Evidence& evidence, std::size_t workload,
                                            Condition condition);

}  // namespace crosstalk::analysis
