// Tests the metrics of a comparison. Each verdict follows from the ratio and the interval that are
// shown beside it.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/studies/compare/comparison.h"

namespace crosstalk::analysis {
namespace {

using Bound = Metric::Bound;

// Returns nothing if the bounds leave the ratio open in both directions.
std::optional<Bound> bound_of_ratio(const ComparedMetric& metric) {
  const bool may_be_higher =
      metric.after.bound == Bound::at_least || metric.before.bound == Bound::at_most;
  const bool may_be_lower =
      metric.after.bound == Bound::at_most || metric.before.bound == Bound::at_least;
  if (may_be_higher) {
    return may_be_lower ? std::nullopt : std::optional(Bound::at_least);
  }
  return may_be_lower ? Bound::at_most : Bound::exact;
}

// The test uses the rounds' geometric means, which can differ from the values over all samples.
Interval interval_around(double ratio, const ComparedMetric& metric, double alpha) {
  const Interval tested = contrast(metric.rounds_before, metric.rounds_after, alpha)
                              .ratio.interval.value_or(Interval{});
  return {std::min(tested.low, ratio), std::max(tested.high, ratio)};
}

void explain_inconclusive(ComparedMetric& metric, double ratio, double alpha, double margin) {
  const double size = std::abs(std::log(ratio));
  const double limit = std::log1p(margin);
  metric.rounds_needed =
      size > limit ? rounds_to_resolve(metric.rounds_before, metric.rounds_after, size, alpha)
                   : rounds_to_resolve(metric.rounds_before, metric.rounds_after, limit - size,
                                       kSignificanceLevel);
  metric.reason = metric.rounds_needed
                      ? "the rounds vary too much to tell"
                      : "the change is too near the margin for 200 rounds to settle it";
}

void decide(ComparedMetric& metric, double alpha, double margin) {
  const auto is_small = [&](double change) { return std::max(change, 1 / change) <= 1 + margin; };
  constexpr const char* kOnlyABound = "samples did not finish, so it is only a bound";
  const std::optional<Bound> bound = bound_of_ratio(metric);
  if (!bound) {
    metric.reason = kOnlyABound;
    return;
  }
  const double ratio = metric.after.value.value_or(1) / metric.before.value.value_or(1);
  const bool exact = bound == Bound::exact;
  metric.ratio.value = ratio;
  metric.ratio.bound = *bound;
  if (const Interval plain = interval_around(ratio, metric, kSignificanceLevel);
      exact && is_small(plain.low) && is_small(plain.high)) {
    metric.ratio.interval = plain;
    metric.change = Change::same;
    return;
  }
  const Interval interval = interval_around(ratio, metric, alpha);
  metric.ratio.interval = exact ? std::optional(interval) : std::nullopt;
  // A bound can prove a change if the true value would make the change larger.
  const bool rose = interval.low > 1 && bound != Bound::at_most;
  const bool fell = interval.high < 1 && bound != Bound::at_least;
  if ((rose || fell) && !is_small(ratio)) {
    metric.change = rose == (metric.better == Better::higher) ? Change::better : Change::worse;
  } else if (exact) {
    explain_inconclusive(metric, ratio, alpha, margin);
  } else {
    metric.reason = kOnlyABound;
  }
}

}  // namespace

void judge_changes(std::span<ComparedMetric> metrics, double margin) {
  std::vector<ComparedMetric*> tested;
  std::vector<double> p_values;
  std::vector<double> weights;
  for (ComparedMetric& metric : metrics) {
    const std::size_t rounds = std::min(metric.rounds_before.size(), metric.rounds_after.size());
    if (metric.reason.empty() && rounds < kMinRoundsForInterval) {
      metric.reason = fmt::format("it needs a value in each of {} rounds or more, on both sides",
                                  kMinRoundsForInterval);
      if (const Statistic* statistic = metric.info.statistic;
          statistic != nullptr && statistic->min_samples_per_phase > 1) {
        metric.reason +=
            fmt::format(", and so {} samples in a phase", statistic->min_samples_per_phase);
      }
    }
    if (metric.reason.empty()) {
      tested.push_back(&metric);
      p_values.push_back(contrast(metric.rounds_before, metric.rounds_after).p_value);
      weights.push_back(metric.weight);
    }
  }
  for (std::size_t index = 0; const HolmStep& step : holm_steps(p_values, weights)) {
    ComparedMetric& metric = *tested[index++];
    metric.p_value = step.p_value;
    decide(metric, step.alpha, margin);
  }
}

}  // namespace crosstalk::analysis
