#pragma once

#include <optional>
#include <span>
#include <vector>

namespace crosstalk::analysis {

struct Interval {
  double low = 0;
  double high = 0;
};

struct Estimate {
  double value = 0;
  std::optional<Interval> interval;
};

inline constexpr std::size_t kLeastRoundsForInterval = 3;

// The geometric mean of independent ratios, with a 95% interval from Student's t on their
// logarithms. Needs at least one, and all above zero.
Estimate geometric_mean(std::span<const double> ratios);

// A kept sample stands for `weight` of those that were timed.
struct Weighted {
  double value = 0;
  double weight = 1;
};

// The least value with at least `share` of the weight at or below it. Needs a sample.
double quantile(std::vector<Weighted> samples, double share);

}  // namespace crosstalk::analysis
