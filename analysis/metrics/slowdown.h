#pragma once

#include "analysis/metrics/metrics.h"

// Slowdowns: a workload's time beside the others over its time alone. Rounds are the independent
// unit, so each figure is the geometric mean of the rounds' ratios, with a 95% interval.

namespace crosstalk::analysis {

// Whether the workload is a collective or probe, and a shuffle runs beside it.
bool meets_bursts(const Plan& plan, const WorkloadPlan& workload);

// Adds the figures under `stem` + "slowdown". `series` is the workload's, or one rail's.
void add_slowdowns(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series,
                   const std::string& stem, Metrics& metrics);
// For a training step whose slowdowns have been added.
void add_mfu_lost(Metrics& metrics);

}  // namespace crosstalk::analysis
