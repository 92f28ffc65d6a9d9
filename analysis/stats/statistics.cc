#include "analysis/stats/statistics.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace crosstalk::analysis {
namespace {

// The moments of the values' logarithms.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance_of_mean = 0;
};

Moments moments_of(std::span<const double> values) {
  Moments moments{static_cast<double>(values.size())};
  for (const double value : values) {
    moments.mean += std::log(value) / moments.count;
  }
  for (const double value : values) {
    moments.variance_of_mean += std::pow(std::log(value) - moments.mean, 2) /
                                std::max(moments.count - 1, 1.0) / moments.count;
  }
  return moments;
}

Estimate estimate_of(double logarithm, double variance, double degrees_of_freedom) {
  const double t = boost::math::quantile(boost::math::students_t(degrees_of_freedom), 0.975);
  const double margin = t * std::sqrt(variance);
  return {std::exp(logarithm),
          Interval{std::exp(logarithm - margin), std::exp(logarithm + margin)}};
}

}  // namespace

Estimate geometric_mean(std::span<const double> ratios) {
  const auto [count, mean, variance] = moments_of(ratios);
  return ratios.size() < kMinRoundsForInterval ? Estimate{std::exp(mean)}
                                               : estimate_of(mean, variance, count - 1);
}

Contrast contrast(std::span<const double> before, std::span<const double> after) {
  // Avoids dividing by zero when a paced load gives the same value in every round.
  constexpr double kMinVariance = 1e-18;
  const Moments first = moments_of(before);
  const Moments second = moments_of(after);
  const double one = std::max(first.variance_of_mean, kMinVariance);
  const double other = std::max(second.variance_of_mean, kMinVariance);
  const double degrees_of_freedom = std::pow(one + other, 2) / (one * one / (first.count - 1) +
                                                                other * other / (second.count - 1));
  const double change = second.mean - first.mean;
  const double t = std::abs(change) / std::sqrt(one + other);
  return {estimate_of(change, one + other, degrees_of_freedom),
          2 * boost::math::cdf(boost::math::students_t(degrees_of_freedom), -t)};
}

std::vector<double> holm_adjusted(std::span<const double> p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return p_values[index]; });
  std::vector<double> adjusted(p_values.size());
  double maximum = 0;
  for (std::size_t left = order.size(); const std::size_t index : order) {
    maximum = std::max(maximum, p_values[index] * static_cast<double>(left--));
    adjusted[index] = std::min(maximum, 1.0);
  }
  return adjusted;
}

void condense(std::vector<Weighted>& samples) {
  constexpr std::size_t kMaxExact = 20'000;
  // Rounding steps of a mantissa, which lies between 0.5 and 1.
  constexpr double kSteps = 2048;
  if (samples.size() <= kMaxExact) {
    return;
  }
  std::map<double, double> weights;
  for (const auto& [value, weight] : samples) {
    int exponent = 0;
    const double mantissa = std::frexp(value, &exponent);
    weights[std::ldexp(std::round(mantissa * kSteps) / kSteps, exponent)] += weight;
  }
  samples.clear();
  for (const auto& [value, weight] : weights) {
    samples.push_back({value, weight});
  }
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
