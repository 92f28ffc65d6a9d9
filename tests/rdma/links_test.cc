#include <gtest/gtest.h>

#include "support/instant_ring.h"

namespace crosstalk::rdma {
namespace {

using test::instant_nic;

// Runs until rank 0 has received `iterations` times the collective's size, then stops and drains.
// Returns false if the ring stalls.
bool run_iterations(const test::InstantRing& ring, std::int64_t iterations) {
  const Bytes wanted =
      static_cast<Bytes>(iterations) * std::get<CollectiveSpec>(ring.workload.spec).size;
  const auto received = [&] {
    Bytes sum = 0;
    for (const auto& thread : std::span{ring.ranks.all}.first(ring.ranks.threads)) {
      sum += thread->bytes_received();
    }
    return sum;
  };
  return ring.run_until([&] { return received() >= wanted; });
}

// The parameters are the number of queue pairs, message splitting, adaptive routing, and whether
// the NIC sends credits inline.
using EverySetting = testing::TestWithParam<std::tuple<std::uint32_t, bool, bool, bool>>;

TEST_P(EverySetting, SumsAreRightAndNoQueueOverflows) {
  const auto [queue_pairs, split, adaptive, inlines] = GetParam();
  // The small size leaves most parts of a split message empty. The large one uses adaptive routing.
  for (const Bytes size : {260, 20'004}) {
    instant_nic() = {.max_inline = inlines ? 96U : 0U};
    const test::InstantRing ring(
        {.size = size, .always_reduce = true, .verbs = {queue_pairs, split, adaptive}}, 2);
    // 100 iterations wrap around both the ring of credits and the send queue.
    ASSERT_TRUE(run_iterations(ring, 100));
    EXPECT_EQ(ring.ranks.total(&Counters::wrong), 0);
    EXPECT_EQ(instant_nic().inlined > 0, inlines);
  }
}

INSTANTIATE_TEST_SUITE_P(VerbsLinks, EverySetting,
                         testing::Combine(testing::Values(1U, 3U, 4U), testing::Bool(),
                                          testing::Bool(), testing::Bool()));

TEST(VerbsLinks, SixteenGibibytesGoInBatchesWithFewCreditsSignalled) {
  instant_nic() = {.largest_copy = 64};
  const test::InstantRing ring({.size = 16 * kGiB}, 2);
  ASSERT_TRUE(run_iterations(ring, 2));
  const test::InstantNic& nic = instant_nic();
  const auto messages = static_cast<double>(nic.messages);
  EXPECT_EQ(ring.ranks.total(&Counters::bytes_sent),
            ring.ranks.total(&Counters::started) * (16LL << 30));
  EXPECT_EQ(nic.messages << 20, ring.ranks.total(&Counters::bytes_sent));
  // Each message needs one credit.
  EXPECT_NEAR(static_cast<double>(nic.inlined) / messages, 1, 0.01);
  EXPECT_NEAR(static_cast<double>(nic.signalled) / messages, 1 + 1.0 / 16, 0.01);
  EXPECT_LT(nic.doorbells, 0.51 * static_cast<double>(nic.writes));
}

TEST(VerbsLinks, ATreeAndABroadcastHaveEightMessagesInFlight) {
  for (CollectiveSpec spec : {CollectiveSpec{.algorithm = "tree"}, {.op = Op::broadcast}}) {
    instant_nic() = {.largest_copy = 64};
    spec.size = 64 * kMiB;
    const test::InstantRing ring(spec, 2);
    const Time now = Clock::now();
    ring.ranks.start({now, now, now + 1h});
    for (int poll = 0; poll < 10; ++poll) {
      ring.ranks.all[0]->poll(now);
    }
    // Rank 0 is the root of one of the two trees, and sends nothing there until it has received.
    const std::int64_t links = spec.op == Op::broadcast ? 2 : 1;
    EXPECT_EQ(instant_nic().messages, links * 8);
    EXPECT_EQ(ring.ranks.total(&Counters::bytes_sent), links * (4 << 20));
  }
}

// Makes only the first rank's links, and returns the bytes that their staging buffers pin.
std::int64_t staging_of_all_to_all(std::uint32_t ranks) {
  instant_nic() = {};
  const Device device{Port{.rdma_device = "instant0"}};
  const WorkloadPlan workload = test::workload_of(
      "job", CollectiveSpec{.size = ranks * kKiB, .channels = 1, .op = Op::alltoall}, ranks);
  make_transport(device, test::assignment_of(workload, 0),
                 collectives::schedule_of(workload, 0, 0));
  return instant_nic().relaxed_bytes;
}

TEST(VerbsLinks, AnAllToAllDividesItsStagingAmongItsPeers) {
  EXPECT_EQ(staging_of_all_to_all(2), 2 * kMiB);
  for (const std::uint32_t ranks : {6, 64, 130, 513}) {
    EXPECT_LE(staging_of_all_to_all(ranks), 32 * kMiB) << ranks;
  }
}

// Each peer gets nine messages in an exchange, so slots are reused.
TEST(VerbsLinks, AnAllToAllIsCorrectInItsSmallerSlots) {
  instant_nic() = {};
  const test::InstantRing ring(
      {.size = 6 * 520 * kKiB, .channels = 1, .always_reduce = true, .op = Op::alltoall}, 6);
  ASSERT_TRUE(run_iterations(ring, 3));
  EXPECT_GE(ring.ranks.total(&Counters::verified), 6 * 3);
  EXPECT_EQ(ring.ranks.total(&Counters::wrong), 0);
}

TEST(VerbsLinks, OnlyStagingHasRelaxedOrdering) {
  for (const bool relaxed : {true, false}) {
    instant_nic() = {};
    const test::InstantRing ring({.size = kMiB, .verbs = {.relaxed_ordering = relaxed}}, 2);
    EXPECT_EQ(instant_nic().relaxed_bytes, relaxed ? 8 * 4 * kMiB : 0);
    EXPECT_GT(instant_nic().ordered_bytes, 0);
  }
}

TEST(VerbsLinks, ThreadsKeepInStepAndShareTheBytes) {
  instant_nic() = {};
  const test::InstantRing ring({.size = 3 * 96 * kKiB, .channels = 3, .always_reduce = true}, 3, 3);
  ASSERT_TRUE(run_iterations(ring, 20));
  for (const RankResult& rank : ring.ranks.results()) {
    EXPECT_EQ(rank.counters.wrong, 0);
    EXPECT_EQ(rank.counters.bytes_received, rank.counters.started * 4 * 96 * 1024);
  }
}

TEST(VerbsLinks, AnIterationWaitsForTheSlowestThread) {
  instant_nic() = {};
  const test::InstantRing ring({.size = 128 * kKiB}, 2, 2);
  const Time now = Clock::now();
  ring.ranks.start({now, now, now + 1h});
  for (int poll = 0; poll < 100; ++poll) {
    ring.ranks.all[0]->poll(now);
    ring.ranks.all[2]->poll(now);
  }
  EXPECT_EQ(ring.ranks.total(&Counters::started), 2);
  EXPECT_EQ(ring.ranks.total(&Counters::samples), 0);
}

}  // namespace
}  // namespace crosstalk::rdma
