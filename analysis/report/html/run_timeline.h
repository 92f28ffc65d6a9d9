#pragma once

#include "analysis/metrics/charts.h"
#include "analysis/store/store.h"

namespace crosstalk::analysis {

// A page draws only the first so many.
inline constexpr std::size_t kMaxWorkloadsDrawn = 8;

// Its size does not grow with the samples: of each slice of time it keeps the slowest.
TimelineChart timeline_of(const StoredRun& run);

}  // namespace crosstalk::analysis
