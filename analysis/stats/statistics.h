#pragma once

#include <optional>
#include <span>
#include <vector>

// The statistics behind slowdowns and comparisons: confidence intervals, significance tests and
// weighted quantiles. Nothing here depends on workloads.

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
inline constexpr double kSignificanceLevel = 0.05;

// Returns the geometric mean of independent ratios, with a 95% interval from Student's t on their
// logarithms. There must be at least one ratio, and all must be positive.
Estimate geometric_mean(std::span<const double> ratios);

// The ratio of after to before, and the probability of so large a change arising by chance.
struct Contrast {
  Estimate ratio;
  double p_value = 1;
};

// Runs Welch's t-test on the logarithms. Each side needs at least two values, all positive. The
// interval misses the true ratio with the probability `alpha`.
Contrast contrast(std::span<const double> before, std::span<const double> after,
                  double alpha = kSignificanceLevel);

// Returns how many values each side would need, with their present spread, for that interval to be
// narrower than `distance` on each side in four tries of five. The distance is a logarithm. Returns
// nothing if over 200 are needed.
std::optional<std::size_t> rounds_to_resolve(std::span<const double> before,
                                             std::span<const double> after, double distance,
                                             double alpha);

// The standard error of the mean of the values' logarithms, or zero for fewer than two.
double relative_error(std::span<const double> values);

// The value of Student's t whose magnitude is exceeded with the probability `alpha`.
double critical_t(double alpha, double degrees_of_freedom);

struct HolmStep {
  double p_value = 1;  // It bounds the probability of any false positive among all the tests.
  // The test is significant exactly if its own p-value is below this.
  double alpha = kSignificanceLevel;
};

// Applies Holm's correction. Each test gets a share of the significance level by its weight.
std::vector<HolmStep> holm_steps(std::span<const double> p_values, std::span<const double> weights);

// A stored sample, which represents `weight` of the samples that were timed.
struct Weighted {
  double value = 0;
  double weight = 1;
};

// Bounds the memory of a list of samples: past 20,000, it merges those within 0.1% of each other.
void condense(std::vector<Weighted>& samples);

// Returns the smallest value with at least `share` of the weight at or below it. There must be at
// least one sample.
double quantile(std::vector<Weighted> samples, double share);

}  // namespace crosstalk::analysis
