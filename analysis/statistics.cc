#include "analysis/statistics.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>

namespace crosstalk::analysis {

Estimate geometric_mean(std::span<const double> ratios) {
  const auto count = static_cast<double>(ratios.size());
  double mean = 0;
  for (const double ratio : ratios) {
    mean += std::log(ratio) / count;
  }
  if (ratios.size() < kLeastRoundsForInterval) {
    return {std::exp(mean)};
  }
  double variance = 0;
  for (const double ratio : ratios) {
    variance += std::pow(std::log(ratio) - mean, 2) / (count - 1);
  }
  const double t = boost::math::quantile(boost::math::students_t(count - 1), 0.975);
  const double margin = t * std::sqrt(variance / count);
  return {std::exp(mean), Interval{std::exp(mean - margin), std::exp(mean + margin)}};
}

double quantile(std::vector<Weighted> samples, double share) {
  std::ranges::sort(samples, {}, &Weighted::value);
  double total = 0;
  for (const Weighted& sample : samples) {
    total += sample.weight;
  }
  const double wanted = share * total * (1 - 1e-12);  // Rounding must not skip a rank.
  double seen = 0;
  for (const Weighted& sample : samples) {
    seen += sample.weight;
    if (seen >= wanted) {
      return sample.value;
    }
  }
  return samples.back().value;
}

}  // namespace crosstalk::analysis
