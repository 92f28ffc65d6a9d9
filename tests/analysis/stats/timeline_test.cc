#include "analysis/stats/timeline.h"

#include <gtest/gtest.h>

#include "analysis/stats/series.h"
#include "support/plans.h"

namespace crosstalk::analysis {
namespace {

// A burst of 20 ms starts every 100 ms. The ring's iterations take 30 ms during a burst, 15 ms just
// before and after one, and otherwise 10 ms.
class Timeline : public testing::Test {
 protected:
  Timeline() {
    plan.timing.phase = 300ms;
    RankResult ring;
    RankResult bursts{.workload = 1, .counters = {.samples = 3}};
    for (Nanos at{}; at < 300ms;) {
      bursts.samples.push_back({std::ssize(bursts.samples), at, 20ms});
      for (const Nanos took : {30ms, 15ms, 10ms, 10ms, 10ms, 10ms, 15ms}) {
        ring.samples.push_back({std::ssize(ring.samples), at, took});
        at += took;
      }
    }
    record.results = {ring, bursts};
  }

  BurstSplit split() const {
    return BurstTimeline(plan, record).split(std::span{record.results}.first(1), plan.workloads[0]);
  }

  Recovery recovery_if_usual_is(Nanos usual) const {
    WorkloadSeries series;
    series.add(0, true, {.bursts = split()});
    series.add(0, false, {.count = 1, .times = {{real(usual.count())}}});
    return series.recovery;
  }

  Plan plan = test::plan_of({test::workload_of("ring", CollectiveSpec{}, 2),
                             test::workload_of("etl", ShuffleSpec{.every = 100ms}, 2)});
  PhaseRecord record;
};

TEST_F(Timeline, IterationsAreSplitByWhetherTheyMetABurst) {
  EXPECT_EQ(split().in_burst.size(), 3U);
  EXPECT_EQ(split().in_burst[0].value, 30e6);
  EXPECT_EQ(split().between_bursts.size(), 18U);
}

TEST_F(Timeline, AnIterationWithinTheClockErrorOfABurstIsInNeitherGroup) {
  record.clocks = {{.error = 1ms}};
  EXPECT_EQ(split().in_burst.size(), 3U);
  EXPECT_EQ(split().between_bursts.size(), 15U);
}

TEST_F(Timeline, NoIterationIsBetweenBurstsThatRunBackToBackOrWereNotAllStored) {
  record.results[1].counters.samples = 4;
  EXPECT_TRUE(split().between_bursts.empty());
  record.results[1].counters.samples = 3;
  plan.workloads[1].spec = ShuffleSpec{};
  EXPECT_EQ(split().in_burst.size(), 21U);
}

TEST_F(Timeline, RecoveryRunsFromABurstsEndUntilAUsualIterationBegins) {
  const Recovery recovery = recovery_if_usual_is(10ms);
  EXPECT_EQ(std::tuple(recovery.count, recovery.mean, recovery.lower_bound),
            std::tuple(3, 25e6, false));
  EXPECT_TRUE(recovery_if_usual_is(5ms).lower_bound);
}

TEST_F(Timeline, ADriftingClocksTimesAreMovedOntoTheControllers) {
  // The clock runs 1% fast, and its offset was last measured 100 ms before the measured time.
  record.began = 10s;
  record.clocks = {{.offset = 5s, .error = 20us, .at = 9900ms}};
  record.clocks_after = {{.offset = 5010ms, .error = 30us, .at = 10'900ms}};
  record.traces = {{.id = {{false, "h1"}}, .points = {{400ms}}},
                   {.id = {{true, "h1"}}, .points = {{400ms}}}};
  align_clocks(plan, record);
  EXPECT_EQ(record.results[1].samples[2].began, 197ms);
  EXPECT_EQ(record.traces[0].points[0].at, 395ms);
  EXPECT_EQ(record.traces[1].points[0].at, 400ms);

  ClockHistory history;
  history.add(record);
  const HostClock clock = history.clocks().at(0);
  EXPECT_NEAR(clock.drift.value_or(0), 0.01, 1e-12);
  EXPECT_NEAR(clock.drift_error, 50e-6, 1e-12);
  EXPECT_EQ(std::pair(clock.best.error, clock.worst_error), std::pair(Nanos{20us}, Nanos{30us}));
}

}  // namespace
}  // namespace crosstalk::analysis
