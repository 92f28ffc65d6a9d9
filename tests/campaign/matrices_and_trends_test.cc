#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "analysis/studies/matrix/matrix.h"
#include "analysis/studies/trend/trend.h"
#include "support/timed_runs.h"

// Counts the false alarms of `matrix` and `trend` on fabrics that did not change, and how often
// `trend` finds a change that did happen.

namespace crosstalk::analysis {
namespace {

constexpr int kTrials = 1000;
constexpr std::size_t kNights = 30;

TEST(SimulatedMatrices, IdenticalSettingsSeldomShowADifference) {
  test::TimedRuns runs;
  int alarms = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    // With so much noise, the margin hides no chance difference.
    const test::TimedFabric fabric{.noise = 0.1, .rounds = trial % 2 == 0 ? 3U : 5U};
    Matrix matrix;
    while (matrix.cells.size() < 4) {
      matrix.cells.push_back({.summary = runs.simulate(fabric)});
    }
    judge_matrix(matrix);
    alarms +=
        std::ranges::any_of(
            matrix.tests, [](const CellTest& test) { return test.metric.change >= Change::better; })
            ? 1
            : 0;
  }
  std::cout << fmt::format("{} of {} matrices showed a difference\n", alarms, kTrials);
  EXPECT_LE(alarms, 0.05 * kTrials);
}

// Each series is drawn from a pool of independent runs, which saves simulating 30,000 of them.
class NightlyRuns {
 public:
  explicit NightlyRuns(const test::TimedFabric& fabric) {
    constexpr std::size_t kPoolSize = 1000;
    while (pool_.size() < kPoolSize) {
      pool_.push_back(trend_run_of(runs_.simulate(fabric)));
      pool_.back().metadata.clear();
    }
  }

  void draw(std::size_t count, std::vector<TrendRun>& series) {
    const std::size_t before = series.size();
    std::ranges::sample(pool_, std::back_inserter(series), static_cast<std::ptrdiff_t>(count),
                        random_);
    std::ranges::shuffle(std::span{series}.subspan(before), random_);
  }

 private:
  test::TimedRuns runs_;
  std::vector<TrendRun> pool_;
  std::mt19937_64 random_{Plan{}.seed};
};

// The search takes the runs in order, so a shift that any night would have shown is still there at
// the end.
TEST(SimulatedTrends, SteadySeriesSeldomRaiseAnAlarm) {
  for (const double run_noise : {0.02, 0.1}) {
    NightlyRuns steady({.noise = 0.02, .run_noise = run_noise});
    int alarms = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<TrendRun> series;
      steady.draw(kNights, series);
      const Trend trend = find_trend(std::move(series), kDefaultMargin);
      alarms += !trend.events.empty() || trend.state == TrendState::regressed ? 1 : 0;
    }
    std::cout << fmt::format("With {} noise, {} of {} steady series raised an alarm\n",
                             format_share(run_noise), alarms, kTrials);
    EXPECT_LE(alarms, 0.05 * kTrials);
  }
}

TEST(SimulatedTrends, AStepOfTenPercentIsFoundWithinThreeRuns) {
  NightlyRuns steady({.noise = 0.02, .run_noise = 0.02});
  NightlyRuns slower({.ring_together = 2.2e6, .noise = 0.02, .run_noise = 0.02});
  int found = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<TrendRun> series;
    steady.draw(kNights - 3, series);
    bool has_regressed = false;
    while (!has_regressed && series.size() < kNights) {
      slower.draw(1, series);
      has_regressed = find_trend(series, kDefaultMargin).state == TrendState::regressed;
    }
    found += has_regressed ? 1 : 0;
  }
  std::cout << fmt::format("{} of {} steps were found within three runs\n", found, kTrials);
  EXPECT_GE(found, 0.9 * kTrials);
}

}  // namespace
}  // namespace crosstalk::analysis
