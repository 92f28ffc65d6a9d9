#include "analysis/studies/trend/shifts.h"

#include <algorithm>
#include <cmath>

#include "analysis/stats/statistics.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kLongestStretch = 10;
// The second run has one stretch to test, the third has two, and so on up to the longest.
constexpr double kTestsInThirtyRuns = 245;
constexpr std::size_t kRunsOfALastingLevel = 3;
constexpr std::size_t kShortSeries = 6;

// Consecutive logarithms, with higher ones worse.
struct Stretch {
  explicit Stretch(std::span<const double> values) : count(real(values.size())) {
    for (const double value : values) {
      mean += value / count;
    }
    for (const double value : values) {
      squares += (value - mean) * (value - mean);
    }
  }

  double count;
  double mean = 0;
  double squares = 0;  // The sum of the squared differences from the mean.
};

class ShiftSearch {
 public:
  ShiftSearch(std::size_t figures, double margin)
      : alpha_(kSignificanceLevel / real(figures)), margin_(std::log1p(margin)) {}

  void add(double logarithm, double error) {
    values_.push_back(logarithm);
    own_variances_ += error * error;
    const std::span<const double> current = std::span{values_}.subspan(starts_.back());
    double clearest = 1;
    std::size_t length = 0;
    for (std::size_t last = 1; last < current.size() && last <= kLongestStretch; ++last) {
      const Stretch before(current.first(current.size() - last));
      const Stretch after(current.last(last));
      const double change = std::abs(after.mean - before.mean);
      const double clarity =
          change > margin_ ? change / threshold(before, after, alpha_ / kTestsInThirtyRuns) : 0;
      length = clarity > clearest ? last : length;
      clearest = std::max(clearest, clarity);
    }
    if (length > 0) {
      levels_.emplace_back(current.first(current.size() - length));
      starts_.push_back(values_.size() - length);
    }
  }

  // `sign` turns a logarithm back into that of the figure.
  SeriesShifts result(double sign) const {
    const std::span<const double> current = std::span{values_}.subspan(starts_.back());
    const Stretch latest(current);
    const Stretch newest(current.last(1));
    SeriesShifts found{.detectable = std::expm1(std::max(
                           margin_, threshold(latest, newest, alpha_ / kTestsInThirtyRuns)))};
    double usual = levels_.empty() ? latest.mean : levels_.front().mean;
    for (std::size_t index = 0; index < levels_.size(); ++index) {
      const Stretch& before = levels_[index];
      const Stretch& after = index + 1 < levels_.size() ? levels_[index + 1] : latest;
      found.shifts.push_back({starts_[index + 1], std::exp(sign * before.mean),
                              std::exp(sign * after.mean), after.mean > before.mean});
      usual = before.count >= kRunsOfALastingLevel ? std::min(usual, before.mean) : usual;
    }
    if (latest.mean > usual + margin_ && newest.mean > usual + margin_ / 2) {
      found.state = TrendState::regressed;
    } else if (current.size() > 1) {
      const Stretch before(current.first(current.size() - 1));
      usual = before.mean;
      // So few runs cannot show that a large change is only noise.
      const double noise = values_.size() > kShortSeries ? threshold(before, newest, alpha_) : 0;
      if (newest.mean - usual > std::max(2 * margin_, noise)) {
        found.state = TrendState::inconclusive;
      }
    }
    found.usual = std::exp(sign * usual);
    return found;
  }

 private:
  // The smallest significant difference between two means. A short series says little about its
  // noise, so the test is also made as if six more runs had varied by 10%.
  double threshold(const Stretch& before, const Stretch& after, double alpha) const {
    constexpr double kAssumedRuns = 6;
    constexpr double kAssumedVariance = 0.1 * 0.1;
    double squares = before.squares + after.squares;
    double freedom = before.count + after.count - 2;
    for (const Stretch& level : levels_) {
      squares += level.squares;
      freedom += level.count - 1;
    }
    const auto threshold_with = [&](double more_runs) {
      const double variance =
          std::max((squares + more_runs * kAssumedVariance) / (freedom + more_runs),
                   own_variances_ / real(values_.size()));
      return critical_t(alpha, freedom + more_runs) *
             std::sqrt(variance * (1 / before.count + 1 / after.count));
    };
    return freedom > 1 ? std::min(threshold_with(0), threshold_with(kAssumedRuns))
                       : threshold_with(kAssumedRuns);
  }

  double alpha_;
  double margin_;
  std::vector<double> values_;
  double own_variances_ = 0;
  std::vector<Stretch> levels_;         // The levels that have ended.
  std::vector<std::size_t> starts_{0};  // Where each level begins, including the current one.
};

}  // namespace

SeriesShifts find_shifts(std::span<const SeriesValue> values, Better better, std::size_t figures,
                         double margin) {
  const double sign = better == Better::higher ? -1 : 1;
  ShiftSearch search(figures, margin);
  for (const auto& [value, error] : values) {
    search.add(sign * std::log(value), error);
  }
  return search.result(sign);
}

}  // namespace crosstalk::analysis
