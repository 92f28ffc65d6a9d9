#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "rdma/queue_pair.h"
#include "rdma/resolution.h"
#include "support/collective_kinds.h"
#include "support/instant_ring.h"

// Runs the verbs data plane on fake NICs that have the limits and defects of real drivers.

namespace crosstalk::rdma {
namespace {

using test::instant_nic;

bool runs_for_many_messages(const test::InstantRing& ring) {
  return ring.run_until([] { return instant_nic().messages > 2000; });
}

TEST(Drivers, EveryCollectiveRunsOnEveryDriver) {
  for (const test::InstantNic& profile : test::driver_profiles()) {
    for (CollectiveSpec spec : test::all_collectives()) {
      // The second setting sends empty writes: split parts without data, and completions apart.
      for (const VerbsSettings& verbs : {VerbsSettings{}, VerbsSettings{3, true, true}}) {
        SCOPED_TRACE(profile.driver + " " + test::label_of(spec));
        instant_nic() = profile;
        spec.size = 12'288;
        spec.always_reduce = true;
        spec.verbs = verbs;
        const test::InstantRing ring(spec, 4);
        ASSERT_TRUE(runs_for_many_messages(ring));
        EXPECT_GT(ring.ranks.total(&Counters::verified), 0);
        EXPECT_EQ(ring.ranks.total(&Counters::wrong), 0);
        EXPECT_EQ(instant_nic().corrupted, 0);
      }
    }
  }
}

TEST(Drivers, EachDefectShowsOnADriverThatIsNotKnownToHaveIt) {
  for (const bool inline_defect : {true, false}) {
    instant_nic() = {.corrupts_inline_writes = inline_defect,
                     .corrupts_chained_empty_writes = !inline_defect};
    const test::InstantRing ring({.size = 80'000, .verbs = {3, true, true}}, 2);
    ASSERT_TRUE(runs_for_many_messages(ring));
    EXPECT_GT(instant_nic().corrupted, 0);
  }
}

TEST(Drivers, ACompletionQueueThatIsTooSmallForEveryRequestStillHoldsEveryCompletion) {
  // Each rank has 2 * 7 * 2 queue pairs, and each needs 13 entries.
  instant_nic() = {.max_cqe = 28 * 13};
  const std::vector<CollectiveSpec> all = test::all_collectives();
  CollectiveSpec spec = *std::ranges::find(all, Op::alltoall, &CollectiveSpec::op);
  spec.size = 64 * kKiB;
  spec.channels = 2;
  const test::InstantRing ring(spec, 8);
  EXPECT_TRUE(runs_for_many_messages(ring));
}

TEST(Drivers, EceIsUsedOnlyIfBothEndsOfferTheSameAndItIsNotTurnedOff) {
  const auto times_set = [](bool same_offers, bool wanted) {
    instant_nic() = {.ece_options = [=](std::uint32_t number) { return same_offers ? 1 : number; }};
    CollectiveSpec spec{.size = kKiB};
    spec.verbs.ece = wanted;
    const test::InstantRing ring(spec, 2);
    return instant_nic().ece_set;
  };
  EXPECT_GT(times_set(true, true), 0);
  EXPECT_EQ(times_set(false, true), 0);
  EXPECT_EQ(times_set(true, false), 0);
}

TEST(Drivers, AQueuePairJoinsItsPortsPartition) {
  instant_nic() = {};
  Port port = test::instant_port();
  port.pkey_index = 2;
  const Device device(port);
  const Owned<ibv_cq, ibv_destroy_cq> queue{
      ibv_create_cq(&device.context(), 8, nullptr, nullptr, 0)};
  const QueuePair queue_pair(device, *queue, 0);
  EXPECT_THAT(instant_nic().pkey_indexes, testing::ElementsAre(2));
}

TEST(Resolution, PeersThatAreSlowToAnswerAreAwaitedTogether) {
  constexpr std::size_t kPeers = 20;
  std::atomic<std::size_t> calls = 0;
  std::atomic<std::size_t> waiting = 0;
  // No peer answers until all of them are being awaited.
  const auto results = resolve_all(kPeers, Clock::now() + 10s, [&](std::size_t /*peer*/) {
    if (calls++ == 0) {
      return ETIMEDOUT;
    }
    ++waiting;
    for (const Time limit = Clock::now() + 5s; waiting < kPeers && Clock::now() < limit;) {
      std::this_thread::sleep_for(1ms);
    }
    return waiting == kPeers ? 0 : EINVAL;
  });
  EXPECT_THAT(results, testing::Each(0));
}

TEST(Resolution, OnlyATimeoutIsRetriedAndOnlyUntilTheDeadline) {
  std::array<std::atomic<int>, 2> calls{};
  const auto results = resolve_all(2, Clock::now() + 200ms, [&](std::size_t peer) {
    ++calls.at(peer);
    return peer == 0 ? ETIMEDOUT : ENETUNREACH;
  });
  EXPECT_THAT(results, testing::ElementsAre(ETIMEDOUT, ENETUNREACH));
  EXPECT_GT(calls[0], 1);
  EXPECT_EQ(calls[1], 1);
}

}  // namespace
}  // namespace crosstalk::rdma
