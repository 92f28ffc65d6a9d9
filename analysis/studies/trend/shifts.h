#pragma once

#include <span>
#include <vector>

#include "analysis/metrics/metric_definition.h"
#include "core/util/enum_names.h"

// Finds where the level of one figure shifted in a series of runs.
//
// The runs are taken in order, as a nightly job sees them. After each, a t-test on the logarithms
// compares each of the last few stretches with the runs since the previous shift. The noise is the
// variation from run to run, which is usually larger than that between the rounds of one run.

namespace crosstalk::analysis {

// When states are combined, the later enumerator wins.
CROSSTALK_NAMED_ENUM(TrendState, steady, inconclusive, regressed)

struct SeriesValue {
  double value = 1;  // It is positive.
  double error = 0;  // Its relative standard error, from its own rounds.
};

struct Shift {
  std::size_t first = 0;  // The first value at the new level.
  double before = 0;
  double after = 0;
  bool is_worse = false;
};

struct SeriesShifts {
  std::vector<Shift> shifts;
  // `regressed` if the latest level is worse than the best that lasted. `inconclusive` if the
  // latest value is much worse than the level before it, but that could still be noise.
  TrendState state = TrendState::steady;
  double usual = 0;       // The level that the latest value was judged against.
  double detectable = 0;  // The smallest change in a single run that would count as a shift.
};

// False alarms are limited to 5% in 30 runs, for `figures` series together. A change within
// `margin` is never a shift. There must be at least one value.
SeriesShifts find_shifts(std::span<const SeriesValue> values, Better better, std::size_t figures,
                         double margin);

}  // namespace crosstalk::analysis
