#pragma once

#include "analysis/metrics/metrics.h"
#include "analysis/stats/rare_bursts.h"

// Computes slowdowns: a workload's time beside the others divided by its time alone. Samples within
// a phase are correlated but rounds are independent, so each slowdown is the geometric mean of the
// rounds' ratios, with a 95% interval.

namespace crosstalk::analysis {

class MetricWriter;

// Whether the workload is a collective or probe, and a shuffle runs beside it.
bool meets_bursts(const Plan& plan, const WorkloadPlan& workload);

// Adds the metrics under "slowdown". `series` belongs to the workload, or to the writer's rail.
void add_slowdowns(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series,
                   const MetricWriter& writer);
// Converts a training step's mean slowdown into the share of its model FLOPs utilization that is
// lost.
Metric lost_per_burst(const WorkloadSeries& series);
Metric mfu_lost(const Metric& mean_slowdown);

}  // namespace crosstalk::analysis
