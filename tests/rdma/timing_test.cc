#include <gtest/gtest.h>

#include <thread>

#include "rdma/completions.h"
#include "rdma/probe.h"
#include "support/instant_ring.h"

namespace crosstalk::rdma {
namespace {

using test::instant_nic;
using test::InstantNic;

TEST(NicClock, TicksBecomeHostTimesAcrossTheirWrap) {
  instant_nic() = {};
  const Device device{Port{.rdma_device = "instant0"}};
  EXPECT_FALSE(supports_timestamps(device.context()));
  instant_nic().has_clock = true;
  ASSERT_TRUE(supports_timestamps(device.context()));

  constexpr std::uint64_t kTicksInAMinute = 60'000 * InstantNic::kKilohertz;
  instant_nic().tick_offset = -test::nic_ticks();
  const NicClock clock(device.context());
  const Time before = Clock::now();
  const std::uint64_t ticks = test::nic_ticks();
  EXPECT_LT(std::chrono::abs(clock.time_of(ticks, before) - before), 1s);
  const Nanos back = clock.time_of(ticks, before) -
                     clock.time_of((ticks - kTicksInAMinute) & InstantNic::kTickMask, before);
  // The clocks may be compared anew between the two conversions.
  EXPECT_LE(std::chrono::abs(back - 60s), 10ms);
}

TEST(NicClock, TimestampsAreNotUsedIfAQueuePairRefusesThem) {
  instant_nic() = {};
  const Device device{test::instant_port()};
  instant_nic().has_clock = true;
  instant_nic().refuses_timestamped_queue_pairs = true;
  EXPECT_FALSE(supports_timestamps(device.context()));
}

TEST(NicClock, ALatePollDoesNotAddToAMessagesTime) {
  constexpr Nanos kLate = 300ms;
  for (const bool has_clock : {false, true}) {
    instant_nic() = {.has_clock = has_clock};
    const test::InstantRing ring({.size = 64, .always_reduce = true}, 2);
    const Time now = Clock::now();
    ring.ranks.start({now, now, now + 1h});
    Workload& first = *ring.ranks.all.front();
    first.poll(Clock::now());
    first.poll(Clock::now());
    ring.ranks.all.back()->poll(Clock::now());
    std::this_thread::sleep_for(kLate);
    for (int polls = 0; polls < 50; ++polls) {
      ring.ranks.poll(Clock::now());
    }
    EXPECT_EQ(ring.ranks.results().back().completions.back().floor < kLate / 2, has_clock);
    EXPECT_GT(ring.ranks.total(&Counters::verified), 0);
    EXPECT_EQ(ring.ranks.total(&Counters::wrong), 0);
  }
}

// Three ranks ping every millisecond. Their window began ten seconds ago.
class Probes : public testing::Test {
 protected:
  Probes() {
    instant_nic() = {};
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      ranks.all.push_back(make_probe(device, test::assignment_of(workload, rank)));
    }
    ranks.connect(ranks.endpoints());
    ranks.poll(Clock::now());
    ranks.start({start, start + 10ms, start + 110ms});
  }

  Device device{Port{.rdma_device = "instant0"}};
  WorkloadPlan workload = test::workload_of("probe", ProbeSpec{.every = 1ms}, 3);
  test::Ranks ranks;
  Time start = Clock::now() - 10s;
};

TEST_F(Probes, EveryPingThatIsDueInThePhaseIsTimed) {
  Time now = start;
  ASSERT_TRUE(ranks.simulate_until(WorkloadState::settled, now, 1ms, 1s));
  ranks.stop(now);
  EXPECT_TRUE(ranks.reached(WorkloadState::drained));
  EXPECT_EQ(ranks.total(&Counters::samples), 3 * 100);
  EXPECT_EQ(ranks.total(&Counters::unfinished), 0);
  EXPECT_LT(ranks.results().front().counters.max_ns, Nanos{5s}.count());
}

TEST_F(Probes, PingsDelayedByAStallIncludeTheDelay) {
  Time now = start + 200ms;
  ranks.all.front()->poll(now);
  ASSERT_TRUE(ranks.simulate_until(WorkloadState::settled, now, 1ms, 1s));
  const RankResult first = ranks.results().front();
  ASSERT_EQ(first.samples.size(), 100U);
  EXPECT_GT(first.samples.back().duration, 9s);
}

TEST_F(Probes, AThreadMustPollAgainAfterArmingBeforeItSleeps) {
  Workload& first = *ranks.all.front();
  first.wakeup();
  EXPECT_EQ(first.wakeup().at, Time::min());
  first.poll(start - 1ms);
  EXPECT_EQ(first.wakeup().at, start);
}

TEST_F(Probes, UnansweredPingsAreLowerBounds) {
  Workload& first = *ranks.all.front();
  first.poll(start + 200ms);
  EXPECT_EQ(first.state(), WorkloadState::connected);
  first.stop(Clock::now());
  EXPECT_EQ(first.result().counters.unfinished, 100);
}

}  // namespace
}  // namespace crosstalk::rdma
