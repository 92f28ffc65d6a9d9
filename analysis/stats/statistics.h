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

inline constexpr std::size_t kMinRoundsForInterval = 3;

// The geometric mean of independent ratios, with a 95% interval from Student's t on their
// logarithms. Needs at least one, and all above zero.
Estimate geometric_mean(std::span<const double> ratios);

// After over before, and the chance of so large a change if there were none.
struct Contrast {
  Estimate ratio;
  double p_value = 1;
};

// Welch's t on the logarithms. Each side needs two values or more, and all above zero.
Contrast contrast(std::span<const double> before, std::span<const double> after);

// Holm's correction: each is then the chance of any false alarm in the whole family.
std::vector<double> holm_adjusted(std::span<const double> p_values);

// A kept sample stands for `weight` of those that were timed.
struct Weighted {
  double value = 0;
  double weight = 1;
};

// Keeps many samples in bounded memory: past 20,000, those within 0.1% of each other become one.
void condense(std::vector<Weighted>& samples);

// The least value with at least `share` of the weight at or below it. Needs a sample.
double quantile(std::vector<Weighted> samples, double share);

}  // namespace crosstalk::analysis
