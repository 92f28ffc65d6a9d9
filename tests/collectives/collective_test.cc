#include "collectives/collective.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/model/volumes.h"
#include "support/collective_kinds.h"
#include "support/draws.h"
#include "support/memory_collective.h"
#include "support/plans.h"

namespace crosstalk::collectives {
namespace {

using test::MemoryCollective;

// Three ranks whose hops take 10 ms, so that an iteration's four hops take 40 ms.
class TimedRing : public testing::Test, protected MemoryCollective {
 protected:
  TimedRing() { set_up({.size = 1200}, 3); }
};

TEST_F(TimedRing, AllRanksMeasureTheIterationsThatBeginInTheWindow) {
  ASSERT_TRUE(run_phase({Time{0ms}, Time{100ms}, Time{290ms}}));

  for (const RankResult& result : ranks.results()) {
    // The measured iterations begin at 120, 160, 200, 240 and 280 ms. The last ends after the
    // window.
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

TEST_F(TimedRing, TheLoadContinuesAfterTheSamplesHaveFinished) {
  ranks.start({Time{0ms}, Time{0ms}, Time{100ms}});
  ASSERT_TRUE(run_until(WorkloadState::settled));
  const std::int64_t before = ranks.total(&Counters::started);
  EXPECT_FALSE(run_until(WorkloadState::drained, 401ms));
  EXPECT_EQ(ranks.total(&Counters::started), before + 30);
}

TEST_F(TimedRing, AWindowShorterThanAnIterationStillGetsASample) {
  ranks.start({Time{0ms}, Time{45ms}, Time{50ms}});
  ASSERT_TRUE(run_until(WorkloadState::settled));
  EXPECT_EQ(ranks.total(&Counters::samples), 3);
}

TEST_F(TimedRing, AStalledIterationIsKeptAsALowerBound) {
  ranks.start({Time{0ms}, Time{0ms}, Time{1s}});
  run_until(WorkloadState::settled, 85ms);
  fabric.delay = 1h;
  EXPECT_FALSE(run_until(WorkloadState::settled, 2s));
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
  EXPECT_FALSE(run_until(WorkloadState::settled, 1s));
  ranks.stop(fabric.now);
  EXPECT_EQ(ranks.total(&Counters::unfinished), 3);
}

TEST_F(TimedRing, StoppingBeforeTheStartSendsNothing) {
  ranks.stop(fabric.now);
  EXPECT_TRUE(run_until(WorkloadState::drained));
  EXPECT_EQ(ranks.total(&Counters::bytes_sent), 0);
}

std::vector<std::int64_t> measured_by(const RankResult& result) {
  std::vector<std::int64_t> iterations;
  std::ranges::transform(result.samples, std::back_inserter(iterations), &Sample::index);
  return iterations;
}

RC_GTEST_PROP(EveryCollective, ComputesCorrectSumsAndAllRanksMeasureTheSameIterations, ()) {
  using test::any_between;
  const std::uint32_t count = any_between(2, 1U << any_between(1, 6));
  CollectiveSpec spec = *rc::gen::elementOf(test::all_collectives_and_protocols());
  spec.datatype = static_cast<Datatype>(any_between(0, kEnumNames<Datatype>.size() - 1));
  spec.root = any_between(0, count - 1);
  spec.size = round_up<Bytes>(any_between(1, 100'000), size_unit(spec, count));
  spec.min_warmups = any_between(0, 3);
  spec.min_iterations = any_between(1, 5);
  MemoryCollective job;
  job.fabric.delay = 1ms;
  job.ranks.threads = spec.size > 64 * kKiB ? any_between(1, 2) : 1;
  job.set_up(spec, count);
  RC_ASSERT(job.run_phase({Time{0ms}, Time{2ms}, Time{4ms}}));

  const std::vector<RankResult> results = job.ranks.results();
  RC_ASSERT(results[0].samples.size() >= spec.min_iterations);
  RC_ASSERT(results[0].samples.front().index >= spec.min_warmups);
  for (const RankResult& result : results) {
    RC_ASSERT(measured_by(result) == measured_by(results[0]));
    RC_ASSERT(result.counters.started == results[0].counters.started);
    RC_ASSERT(result.counters.verified == 1);
    RC_ASSERT(result.counters.wrong + result.counters.unfinished == 0);
  }
  RC_ASSERT(job.ranks.total(&Counters::bytes_sent) == job.ranks.total(&Counters::bytes_received));
}

TEST(EveryCollective, DetectsARankWithWrongData) {
  for (CollectiveSpec spec : test::all_collectives_and_protocols()) {
    spec.size = 8000;
    MemoryCollective job{.corrupt_rank = 2};
    job.set_up(spec, 5);
    ASSERT_TRUE(job.run_phase({Time{0ms}, Time{0ms}, Time{1ms}}));
    EXPECT_GT(job.ranks.total(&Counters::wrong), 1500) << test::label_of(spec);
  }
}

TEST(EveryCollective, DetectsWrongDataInEveryType) {
  for (std::size_t type = 0; type < kEnumNames<Datatype>.size(); ++type) {
    MemoryCollective job{.corrupt_rank = 2};
    job.set_up({.size = 8000, .datatype = static_cast<Datatype>(type)}, 5);
    ASSERT_TRUE(job.run_phase({Time{0ms}, Time{0ms}, Time{1ms}}));
    EXPECT_GT(job.ranks.total(&Counters::wrong), 1500) << kEnumNames<Datatype>.at(type);
  }
}

// On three ranks, a bucket's All-Reduce takes 40 ms, and a gather or a scatter 20 ms.
class TrainingSteps : public testing::Test, protected MemoryCollective {
 protected:
  Nanos time_of(const TrainingStep& step) {
    set_up({.size = step.buckets * Bytes{1200}, .step = step}, 3);
    EXPECT_TRUE(run_phase({Time{0ms}, Time{0ms}, Time{1s}}));
    EXPECT_EQ(ranks.total(&Counters::wrong), 0);
    EXPECT_EQ(ranks.total(&Counters::verified), 3);
    return Nanos{ranks.total(&Counters::total_ns) / ranks.total(&Counters::samples)};
  }
};

TEST_F(TrainingSteps, WithoutOverlapEveryBucketIsExposed) {
  EXPECT_EQ(time_of({.compute = 300ms, .buckets = 4}), 300ms + 4 * 40ms);
  EXPECT_EQ(ranks.total(&Counters::exchange_ns), ranks.total(&Counters::samples) * 160'000'000);
  EXPECT_EQ(step_events->compute.time_of(1), Time{460ms});
  EXPECT_EQ(step_events->exchange.time_of(1), Time{760ms});
}

TEST_F(TrainingSteps, WithOverlapOnlyTheLastBucketIsExposed) {
  EXPECT_EQ(time_of({.compute = 300ms, .buckets = 4, .overlap = true}), 300ms + 40ms);
}

TEST_F(TrainingSteps, BucketsQueueUpWhenExchangingIsSlowerThanComputing) {
  // The forward pass, the first of four slices of the backward pass, and then all the exchanges.
  EXPECT_EQ(time_of({.compute = 60ms, .buckets = 4, .overlap = true}), 20ms + 10ms + 4 * 40ms);
}

TEST_F(TrainingSteps, FsdpGathersTwiceAndScattersOnce) {
  EXPECT_EQ(time_of({.compute = 300ms, .buckets = 2, .sharding = Sharding::fsdp}),
            300ms + 2 * 3 * 20ms);
  EXPECT_EQ(ranks.total(&Counters::bytes_sent), ranks.total(&Counters::started) * 3 * 2400 * 2 / 3);
}

TEST_F(TrainingSteps, FsdpWithOverlapExposesItsFirstGatherAndItsLastScatter) {
  EXPECT_EQ(time_of({.compute = 300ms, .buckets = 2, .sharding = Sharding::fsdp, .overlap = true}),
            300ms + 2 * 20ms);
}

}  // namespace
}  // namespace crosstalk::collectives
