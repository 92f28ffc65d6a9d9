#include "analysis/stats/statistics.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <array>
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

Estimate estimate_of(double logarithm, double variance, double degrees_of_freedom,
                     double alpha = kSignificanceLevel) {
  const double margin = critical_t(alpha, degrees_of_freedom) * std::sqrt(variance);
  return {std::exp(logarithm),
          Interval{std::exp(logarithm - margin), std::exp(logarithm + margin)}};
}

double welch_degrees_of_freedom(const Moments& first, const Moments& second) {
  const double one = first.variance_of_mean;
  const double other = second.variance_of_mean;
  return std::pow(one + other, 2) /
         (one * one / (first.count - 1) + other * other / (second.count - 1));
}

// A paced load can give the same value in every round, and a test must not divide by zero.
Moments moments_for_test(std::span<const double> values) {
  Moments moments = moments_of(values);
  moments.variance_of_mean = std::max(moments.variance_of_mean, 1e-18);
  return moments;
}

}  // namespace

double critical_t(double alpha, double degrees_of_freedom) {
  return -boost::math::quantile(boost::math::students_t(degrees_of_freedom), alpha / 2);
}

double relative_error(std::span<const double> values) {
  return std::sqrt(moments_of(values).variance_of_mean);
}

Estimate geometric_mean(std::span<const double> ratios) {
  const auto [count, mean, variance] = moments_of(ratios);
  return ratios.size() < kMinRoundsForInterval ? Estimate{std::exp(mean)}
                                               : estimate_of(mean, variance, count - 1);
}

Contrast contrast(std::span<const double> before, std::span<const double> after, double alpha) {
  const Moments first = moments_for_test(before);
  const Moments second = moments_for_test(after);
  const double variance = first.variance_of_mean + second.variance_of_mean;
  const double degrees_of_freedom = welch_degrees_of_freedom(first, second);
  const double change = second.mean - first.mean;
  const double t = std::abs(change) / std::sqrt(variance);
  return {estimate_of(change, variance, degrees_of_freedom, alpha),
          2 * boost::math::cdf(boost::math::students_t(degrees_of_freedom), -t)};
}

std::optional<std::size_t> rounds_to_resolve(std::span<const double> before,
                                             std::span<const double> after, double distance,
                                             double alpha) {
  constexpr std::size_t kMaxRounds = 200;
  constexpr double kFourInFive = 0.84;  // That quantile of the normal distribution.
  const std::array present{moments_for_test(before), moments_for_test(after)};
  for (std::size_t rounds = std::min(before.size(), after.size()) + 1; rounds <= kMaxRounds;
       rounds += 1 + rounds / 10) {
    std::array sides = present;
    for (Moments& side : sides) {
      side.variance_of_mean *= side.count / static_cast<double>(rounds);
      side.count = static_cast<double>(rounds);
    }
    const double t = critical_t(alpha, welch_degrees_of_freedom(sides[0], sides[1])) + kFourInFive;
    if (t * std::sqrt(sides[0].variance_of_mean + sides[1].variance_of_mean) < distance) {
      return rounds;
    }
  }
  return std::nullopt;
}

std::vector<HolmStep> holm_steps(std::span<const double> p_values,
                                 std::span<const double> weights) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return p_values[index] / weights[index]; });
  std::vector<HolmStep> steps(p_values.size());
  double remaining = std::reduce(weights.begin(), weights.end());
  double undecided = remaining;  // The weight of the tests that are not yet significant.
  double maximum = 0;
  for (const std::size_t index : order) {
    maximum = std::max(maximum, p_values[index] * remaining / weights[index]);
    steps[index] = {std::min(maximum, 1.0), kSignificanceLevel * weights[index] / undecided};
    remaining -= weights[index];
    undecided = maximum < kSignificanceLevel ? remaining : undecided;
  }
  return steps;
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
