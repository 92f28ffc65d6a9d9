#include "analysis/studies/trend/trend.h"

#include <gmock/gmock.h>

#include "support/timed_runs.h"

namespace crosstalk::analysis {
namespace {

class Trends : public testing::Test, public test::TimedRuns {
 protected:
  // Adds some nights, and returns the trend so far.
  Trend after(int nights, test::TimedFabric fabric) {
    for (fabric.run_noise = 0.005; nights > 0; --nights) {
      fabric.run.started_at = fmt::format("2026-01-{:02}T00:00:00Z", runs.size() + 1);
      // The newest comes first, since their order must not matter.
      runs.insert(runs.begin(), trend_run_of(simulate(fabric)));
    }
    return find_trend(runs, kDefaultMargin);
  }

  std::vector<TrendRun> runs;
};

TEST_F(Trends, AShiftIsPlacedWithWhatElseChangedAndLastsUntilItIsUndone) {
  test::TimedFabric fabric;
  fabric.run.attachments = {{"leaf.cfg", "mtu 9216\nweight 80\n"}};
  EXPECT_EQ(after(8, fabric).state, TrendState::steady);

  test::TimedFabric slower = fabric;
  slower.ring_together *= 1.3;
  slower.run.attachments[0].text = "mtu 9216\nweight 50\n";
  EXPECT_EQ(after(1, slower).state, TrendState::regressed);
  const Trend trend = after(12, slower);
  EXPECT_EQ(trend.state, TrendState::regressed);
  ASSERT_EQ(trend.events.size(), 1);
  EXPECT_EQ(trend.events[0].run, 8);
  EXPECT_THAT(event_sentences(trend, trend.events[0]),
              testing::Contains("Also changed: leaf.cfg, from \"weight 80\" to \"weight 50\"."));

  EXPECT_EQ(after(1, fabric).state, TrendState::steady);
}

TEST_F(Trends, ASlowDriftIsFound) {
  Trend trend;
  for (int night = 0; night < 25; ++night) {
    trend = after(1, {.ring_together = 2e6 * (1 + 0.01 * night)});
  }
  EXPECT_EQ(trend.state, TrendState::regressed);
}

TEST_F(Trends, AFasterBaselineIsNoRegressionThoughTheSlowdownRises) {
  after(8, {});
  EXPECT_EQ(after(3, {.ring_alone = 0.7e6}).state, TrendState::steady);
}

TEST_F(Trends, ALatestRunThatProvesNothingIsInconclusive) {
  EXPECT_EQ(after(1, {}).state, TrendState::inconclusive);
  EXPECT_EQ(after(1, {.ring_together = 2.4e6}).state, TrendState::inconclusive);
  runs.clear();
  after(8, {});
  test::TimedFabric broken;
  broken.run.state = RunState::broken;
  EXPECT_EQ(after(1, broken).state, TrendState::inconclusive);

  test::TimedFabric other_work;
  std::get<CollectiveSpec>(other_work.run.plan.workloads[0].spec).size /= 2;
  EXPECT_NE(after(1, other_work).state, TrendState::steady);
}

}  // namespace
}  // namespace crosstalk::analysis
