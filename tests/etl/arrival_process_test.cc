#include "etl/arrival_process.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "core/model/volumes.h"
#include "support/plans.h"

namespace crosstalk::etl {
namespace {

constexpr Window kWindow{Time{10s}, Time{11s}, Time{111s}};

// Returns the due times within the measured window, relative to its beginning.
std::vector<Nanos> schedule_of(const ShuffleSpec& spec, std::uint64_t seed = 1,
                               std::uint32_t rank = 0) {
  const WorkloadPlan workload = test::workload_of("etl", spec, 2);
  Assignment assignment = test::assignment_of(workload, rank);
  assignment.seed = seed;
  std::vector<Nanos> times;
  ArrivalProcess arrivals(assignment);
  for (arrivals.start(kWindow); arrivals.due() < kWindow.end; arrivals.advance()) {
    if (kWindow.contains(arrivals.due())) {
      times.push_back(arrivals.due() - kWindow.begin);
    }
  }
  return times;
}

double share_of(const std::vector<Nanos>& times, const auto& chosen) {
  return static_cast<double>(std::ranges::count_if(times, chosen)) /
         static_cast<double>(times.size());
}

TEST(ArrivalProcess, TheScheduleDependsOnlyOnTheSeedAndRank) {
  const ShuffleSpec spec{.every = 1s, .random_arrivals = true, .stragglers = {{0.5, 100ms}}};
  EXPECT_EQ(schedule_of(spec), schedule_of(spec));
  EXPECT_NE(schedule_of(spec), schedule_of(spec, 2));
  EXPECT_NE(schedule_of(spec), schedule_of(spec, 1, 1));
  EXPECT_TRUE(std::ranges::is_sorted(schedule_of(spec)));
}

TEST(ArrivalProcess, RandomGapsAreExponential) {
  std::vector<Nanos> gaps = schedule_of({.every = 10ms, .random_arrivals = true});
  std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
  EXPECT_NEAR(static_cast<double>(gaps.size()), 10'000, 300);
  EXPECT_NEAR(share_of(gaps, [](Nanos gap) { return gap > 20ms; }), std::exp(-2), 0.01);
}

TEST(ArrivalProcess, StragglersHaveTheConfiguredShareAndDelay) {
  const auto times = schedule_of({.every = 10ms, .stragglers = {{0.1, 3ms}}});
  EXPECT_EQ(times.size(), 10'000U);
  const double late = share_of(times, [](Nanos time) { return time % 10ms == 3ms; });
  EXPECT_NEAR(late, 0.1, 0.01);
  EXPECT_DOUBLE_EQ(share_of(times, [](Nanos time) { return time % 10ms == 0ms; }), 1 - late);
}

TEST(ArrivalProcess, APeakProfilePeaksAtTheStartOfEachPeriod) {
  // 100 bursts a second, and 400 in the first second of every five.
  const ShuffleSpec spec{.burst = 1250, .every = 5s, .peak_profile = {{{1e6}, {4e6}, 1s}}};
  const auto times = schedule_of(spec);
  EXPECT_NEAR(static_cast<double>(times.size()), 20 * (400 + 4 * 100), 1);
  EXPECT_NEAR(share_of(times, [](Nanos time) { return time % 5s < 1s; }), 0.5, 0.002);
  EXPECT_DOUBLE_EQ(offered_rate(spec).value_or(BitRate{}).per_second, 1.6e6);
}

TEST(ArrivalProcess, TheBurstsOfOverlappingStagesAreSpreadOverTheirDurations) {
  const auto times =
      schedule_of({.every = 1s,
                   .stages = {{.start = 100ms, .duration = 300ms, .size = kMiB, .bursts = 3},
                              {.start = 250ms, .duration = 500ms, .size = kMiB}}});
  ASSERT_GE(times.size(), 5U);
  EXPECT_EQ(std::vector(times.begin(), times.begin() + 5),
            (std::vector<Nanos>{100ms, 200ms, 250ms, 300ms, 1100ms}));
}

TEST(ArrivalProcess, ARareBurstComesOnceAndAtTheSameTimeOnAllRanks) {
  const ShuffleSpec spec{.every = 1h, .once_per_phase = true};
  const auto times = schedule_of(spec);
  ASSERT_EQ(times.size(), 1U);
  EXPECT_NEAR(to_seconds(times[0]) / to_seconds(kWindow.end - kWindow.begin), 0.3, 0.1);
  EXPECT_EQ(times, schedule_of(spec, 1, 1));
}

TEST(ArrivalProcess, AnAimedBurstWaitsForItsStepEvent) {
  for (const bool at_compute : {false, true}) {
    const WorkloadPlan workload =
        test::workload_of("etl", ShuffleSpec{.every = 1s, .aim = StepAlignment{0, at_compute}}, 2);
    Assignment assignment = test::assignment_of(workload, 0);
    assignment.step_events = std::make_shared<StepEvents>();
    ArrivalProcess arrivals(assignment);
    arrivals.start(kWindow);
    EXPECT_EQ(arrivals.due(), kNever);
    assignment.step_events->compute.publish(Time{12s});
    assignment.step_events->exchange.publish(Time{13s});
    EXPECT_EQ(arrivals.due(), Time{at_compute ? 12s : 13s});
    arrivals.advance();
    EXPECT_EQ(arrivals.due(), kNever);
  }
}

}  // namespace
}  // namespace crosstalk::etl
