#pragma once

#include "analysis/figures.h"

// Slowdowns: a workload's time beside the others over its time alone. Rounds are the independent
// unit, so each figure is the geometric mean of the rounds' ratios, with a 95% interval.

namespace crosstalk::analysis {

// Whether the workload is a collective or probe, and a shuffle runs beside it.
bool meets_bursts(const Plan& plan, const WorkloadPlan& workload);

// For each round in which a sample met a burst: the mean of those samples over the mean alone.
std::vector<double> in_burst_ratios(const WorkloadSeries& series);

// Adds the figures under `stem` + "slowdown". `series` is the workload's, or one rail's.
void add_slowdowns(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series,
                   const std::string& stem, Figures& figures);
// For a training step whose slowdowns have been added.
void add_mfu_lost(Figures& figures);

}  // namespace crosstalk::analysis
