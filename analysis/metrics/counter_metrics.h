#pragma once

#include "analysis/fabric/context.h"
#include "analysis/metrics/metrics.h"

namespace crosstalk::analysis {

// Those under `counters`: what the workload's ports counted in its priority.
std::vector<Metrics::Entry> counter_metrics(const AnalysisContext& context, std::size_t workload,
                                            Condition condition);

}  // namespace crosstalk::analysis
