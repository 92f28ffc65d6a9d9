#pragma once

#include "analysis/metrics/metric_writer.h"

// Computes the metrics under "alone" and "together" from a workload's samples.

namespace crosstalk::analysis {

// Adds all metrics of one kind of phase, including the counters.
void add_phase_metrics(const AnalysisContext& context, std::size_t workload, PhaseKind phase,
                       const MetricWriter& writer);
// Adds the times and bandwidths of one rail's ring. `series` and `writer` must be that rail's.
void add_rail_phase_metrics(const AnalysisContext& context, std::size_t workload,
                            const WorkloadSeries& series, PhaseKind phase,
                            const MetricWriter& writer);

// Returns the workload's ceiling in bits per second.
Metric ceiling_metric(const WorkloadPlan& workload);
// Returns the time of a training step in microseconds if every exchange ran at the ceiling.
Metric ideal_step(const WorkloadPlan& workload);

}  // namespace crosstalk::analysis
