#pragma once

#include "analysis/fabric/context.h"
#include "analysis/metrics/metric_writer.h"

// Computes the metrics under "counters": what the workload's NICs and switch ports counted in its
// priority.

namespace crosstalk::analysis {

// `writer` must be set to the phase that `condition` selects.
void add_counter_metrics(const AnalysisContext& context, std::size_t workload,
                         SeriesSelector condition, const MetricWriter& writer);

}  // namespace crosstalk::analysis
