#include "collectives/collective.h"

#include <gtest/gtest.h>

#include "support/memory_transport.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace crosstalk::collectives {
namespace {

// Three ranks whose hops take 10 ms, so that an iteration's four hops take 40 ms.
class TimedRing : public testing::Test {
 protected:
  TimedRing() {
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      const Assignment assignment = test::assignment_of(workload, rank);
      const Schedule schedule = schedule_of(assignment);
      ranks.all.push_back(make_collective(
          assignment, schedule, std::make_unique<test::MemoryTransport>(fabric, rank, schedule),
          std::make_shared<Crew>(1), [this] { return fabric.now; }));
    }
  }

  bool run_until(Stage stage, Nanos limit = 10s) {
    return ranks.simulate_until(stage, fabric.now, 1ms, limit);
  }

  WorkloadPlan workload = test::workload_of("ring", CollectiveSpec{.size = 1200}, 3);
  test::MemoryFabric fabric{.delay = 10ms};
  test::Ranks ranks;
};

TEST_F(TimedRing, AllRanksMeasureTheIterationsThatBeginInTheWindow) {
  ranks.start({Time{0ms}, Time{100ms}, Time{290ms}});
  ASSERT_TRUE(run_until(Stage::settled));
  ranks.stop(fabric.now);
  ASSERT_TRUE(run_until(Stage::drained));

  for (const RankResult& result : ranks.results()) {
    // Those that begin at 120, 160, 200, 240 and 280 ms; the last ends after the window.
    ASSERT_EQ(result.samples.size(), 5U);
    EXPECT_EQ(result.samples.front().index, 3);
    EXPECT_EQ(result.samples.front().began, 20ms);
    EXPECT_EQ(Nanos{result.counters.total_ns}, 5 * 40ms);
    EXPECT_EQ(result.counters.unfinished, 0);
    EXPECT_EQ(result.counters.verified, 1);
    EXPECT_EQ(result.counters.wrong, 0);
    EXPECT_EQ(result.counters.started, ranks.results()[0].counters.started);
    EXPECT_EQ(result.counters.bytes_sent, result.counters.started * 1600);
  }
}

TEST_F(TimedRing, TheLoadGoesOnAfterItsOwnSamplesHaveSettled) {
  ranks.start({Time{0ms}, Time{0ms}, Time{100ms}});
  ASSERT_TRUE(run_until(Stage::settled));
  const std::int64_t before = ranks.total(&Counters::started);
  EXPECT_FALSE(run_until(Stage::drained, 401ms));
  EXPECT_EQ(ranks.total(&Counters::started), before + 30);
}

TEST_F(TimedRing, AWindowShorterThanAnIterationStillGetsASample) {
  ranks.start({Time{0ms}, Time{45ms}, Time{50ms}});
  ASSERT_TRUE(run_until(Stage::settled));
  EXPECT_EQ(ranks.total(&Counters::samples), 3);
}

TEST_F(TimedRing, AStalledIterationIsKeptAsALowerBound) {
  ranks.start({Time{0ms}, Time{0ms}, Time{1s}});
  run_until(Stage::settled, 85ms);
  fabric.delay = 1h;
  EXPECT_FALSE(run_until(Stage::settled, 2s));
  ranks.stop(fabric.now);

  for (const RankResult& result : ranks.results()) {
    ASSERT_EQ(result.samples.size(), 3U);
    EXPECT_FALSE(result.samples.back().finished);
    EXPECT_EQ(result.samples.back().duration, 2005ms);
    EXPECT_EQ(result.counters.verified, 0);
  }
}

TEST_F(TimedRing, ARingStuckInItsWarmUpIsALowerBoundToo) {
  fabric.delay = 1h;
  ranks.start({Time{0ms}, Time{100ms}, Time{200ms}});
  EXPECT_FALSE(run_until(Stage::settled, 1s));
  ranks.stop(fabric.now);
  EXPECT_EQ(ranks.total(&Counters::unfinished), 3);
}

TEST_F(TimedRing, StoppingBeforeTheStartSendsNothing) {
  ranks.stop(fabric.now);
  EXPECT_TRUE(run_until(Stage::drained));
  EXPECT_EQ(ranks.total(&Counters::bytes_sent), 0);
}

}  // namespace
}  // namespace crosstalk::collectives
