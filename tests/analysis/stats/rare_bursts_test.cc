#include "analysis/stats/rare_bursts.h"

#include <gtest/gtest.h>

#include "support/plans.h"

namespace crosstalk::analysis {
namespace {

// A step takes 1 s alone. A checkpoint every 600 s starts at 2 s, and makes the third step take 4
// s.
class RareBurst : public testing::Test {
 protected:
  RareBurstCost cost_with(Nanos usual_step, Nanos burst) {
    RankResult steps{.workload = 0};
    Nanos began{};
    for (const Nanos duration : {usual_step, usual_step, usual_step + 3s, usual_step}) {
      steps.samples.push_back(
          {.began = std::exchange(began, began + duration), .duration = duration});
    }
    PhaseRecord record;
    record.results = {steps, {.workload = 1}};
    record.results[1].samples.push_back({.began = 2 * usual_step, .duration = burst});
    return rare_burst_cost(plan, record, plan.workloads[0], std::span{record.results}.first(1),
                           samples_in_memory)
        .value_or(RareBurstCost{});
  }

  Plan plan = test::plan_of(
      {test::workload_of("training", CollectiveSpec{}, 2),
       test::workload_of("checkpoint", ShuffleSpec{.every = 600s, .once_per_phase = true}, 2)});
};

TEST_F(RareBurst, ItsCostIsSpreadOverItsPeriod) {
  const RareBurstCost cost = cost_with(1s, 3s);
  EXPECT_TRUE(cost.covers_burst);
  EXPECT_NEAR(lost_time(cost, 1.75e9, 1e9), 3e9, 1);
  // The 600 s hold 597 steps.
  EXPECT_NEAR(mean_over_period(cost, 1.75e9, 1e9), 600e9 / 597, 1);
}

TEST_F(RareBurst, TheCostOfAnotherLoadIsNotSpread) {
  plan.workloads.push_back(test::workload_of("etl", ShuffleSpec{}, 2));
  EXPECT_NEAR(mean_over_period(cost_with(2s, 3s), 2.75e9, 1e9), 600e9 / (597 / 2.0), 1);
}

TEST_F(RareBurst, OneThatOutlastsTheSamplesIsNotCovered) {
  EXPECT_FALSE(cost_with(1s, 6s).covers_burst);
}

}  // namespace
}  // namespace crosstalk::analysis
