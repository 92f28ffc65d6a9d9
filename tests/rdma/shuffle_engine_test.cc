#include "rdma/shuffle_engine.h"

#include <gtest/gtest.h>

#include "etl/shuffle.h"
#include "support/instant_ring.h"

namespace crosstalk::rdma {
namespace {

// Sends the bursts that are due in 10 ms, and returns the ranks' results.
std::vector<RankResult> run_rdma_shuffle(WorkloadPlan workload) {
  const Device device{test::instant_port()};
  Time now = Clock::now();
  test::Ranks ranks;
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    workload.ranks[rank].transport_kind = TransportKind::rdma;
  }
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    const Assignment part = test::assignment_of(workload, rank);
    const etl::Pattern pattern(part);
    ranks.all.push_back(std::make_unique<etl::Shuffle>(
        part, pattern, make_shuffle_engine(device, part, pattern.outgoing(), pattern.incoming()),
        std::make_shared<etl::BurstTracker>(1), [&] { return now; }));
  }
  ranks.connect(ranks.endpoints());
  EXPECT_TRUE(ranks.simulate_until(WorkloadState::connected, now, 1ms, 1s));
  ranks.start({now, now, now + 10ms});
  EXPECT_TRUE(ranks.simulate_until(WorkloadState::settled, now, 1ms, 1s));
  ranks.stop(now);
  EXPECT_TRUE(ranks.simulate_until(WorkloadState::drained, now, 1ms, 1s));
  return ranks.results();
}

TEST(RdmaShuffle, EveryByteArrivesOnEveryDriverInBothModes) {
  for (const test::InstantNic& profile : test::driver_profiles()) {
    for (const bool pull : {false, true}) {
      test::instant_nic() = profile;
      test::instant_nic().largest_copy = 64;
      ShuffleSpec spec{.burst = 24 * kMiB, .every = 4ms, .connections = 2};
      spec.pull = pull;
      for (const RankResult& result : run_rdma_shuffle(test::workload_of("etl", spec, 3))) {
        EXPECT_EQ(result.counters.samples, 3) << profile.driver;
        EXPECT_EQ(result.counters.bytes_sent, result.counters.started * 24 * (1 << 20));
        EXPECT_EQ(result.counters.bytes_received, result.counters.bytes_sent);
      }
      EXPECT_EQ(test::instant_nic().corrupted, 0) << profile.driver;
    }
  }
}

// DeepEP decodes 128 tokens for 8 experts each, with a write for each token and expert.
TEST(RdmaShuffle, EachBlockIsOneWrite) {
  std::map<Bytes, int> writes;
  test::instant_nic() = {.network = [&](const test::PostedWrite& write) {
    ++writes[write.source.length];
    EXPECT_EQ(write.arrive() + write.acknowledge(), 0);
  }};
  ShuffleSpec spec{.burst = Bytes{1024} * 7408, .every = 1s, .connections = 1};
  spec.block = 7408;
  WorkloadPlan workload = test::workload_of("decode", spec, 2);
  workload.ranks[0].receives = workload.ranks[1].sends = false;
  EXPECT_EQ(run_rdma_shuffle(workload)[0].counters.started, 1);
  EXPECT_EQ(writes[7408], 1024);
  test::instant_nic() = {};
}

}  // namespace
}  // namespace crosstalk::rdma
