#pragma once

#include "analysis/metrics/charts.h"
#include "analysis/store/store.h"

// Builds the timeline chart of a run's page: each workload's sample times, and the PFC pauses.

namespace crosstalk::analysis {

// A page's charts show only the first workloads, up to this number.
inline constexpr std::size_t kMaxWorkloadsDrawn = 8;

// The chart keeps only the slowest sample of each slice of time, so its size is bounded however
// many samples the run has.
TimelineChart timeline_of(const StoredRun& run);

}  // namespace crosstalk::analysis
