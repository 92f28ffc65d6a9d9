#include "etl/shuffle.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "analysis/measurement.h"
#include "etl/tcp/engine.h"
#include "support/plans.h"
#include "support/ranks.h"
#include "support/simulated_network.h"

namespace crosstalk::etl {
namespace {

using testing::HasSubstr;

RC_GTEST_PROP(Pattern, BlocksAddUpToTheBurstAndBothEndsAgree, ()) {
  const ShuffleSpec spec{.burst = *rc::gen::inRange<Bytes>(100, kGiB),
                         .connections = *rc::gen::inRange(1U, 6U)};
  WorkloadPlan workload = test::workload_of("etl", spec, *rc::gen::inRange(2U, 12U));
  for (Rank& rank : std::span{workload.ranks}.subspan(2)) {
    rank.sends = *rc::gen::arbitrary<bool>();
    rank.receives = !rank.sends || *rc::gen::arbitrary<bool>();
  }
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, Bytes> sent;
  decltype(sent) expected;
  for (std::uint32_t rank = 0; rank < workload.ranks.size(); ++rank) {
    const Pattern pattern = all_to_all(workload, rank);
    auto block = pattern.blocks.begin();
    Bytes total = 0;
    for (const StreamKey& key : pattern.outgoing) {
      total += sent[{rank, key.peer, key.index}] = *block++;
    }
    for (const StreamKey& key : pattern.incoming) {
      expected[{key.peer, rank, key.index}] = *block++;
    }
    RC_ASSERT(total == (workload.ranks[rank].sends ? spec.burst : 0));
  }
  RC_ASSERT(sent == expected);
}

// Three hosts with our own TCP on 100 Mb/s ports, where a burst of 250 kB takes 21 to 23 ms.
class SimulatedShuffle : public testing::Test {
 protected:
  static constexpr Bytes kBurst = 250'000;

  void set_up(const ShuffleSpec& spec, int prefix_length = 24) {
    workload = test::workload_of("etl", spec, 3);
    for (std::uint8_t rank = 0; rank < 3; ++rank) {
      auto& port = network.add_port({{2, 0, 0, 0, 0, rank}, 0xc6120001U + rank, prefix_length});
      const Assignment assignment =
          test::assignment_of(workload, rank, "198.18.0." + std::to_string(rank + 1));
      const Pattern pattern = all_to_all(workload, rank);
      ranks.all.push_back(std::make_unique<Shuffle>(
          assignment, pattern, tcp::make_engine(tcp::make_stack(port), assignment, pattern),
          [this] { return network.now; }));
    }
  }

  bool run_until(Stage stage, Nanos limit = 20s) {
    return ranks.simulate_until(stage, network.now, 250us, limit);
  }

  void start(const ShuffleSpec& spec) {
    set_up(spec);
    ranks.connect(ranks.endpoints());
    ASSERT_TRUE(run_until(Stage::connected));
    ranks.start({network.now, network.now + 100ms, network.now + 100ms + kPhase});
  }

  analysis::Measurement finish() {
    EXPECT_TRUE(run_until(Stage::settled));
    ranks.stop(network.now);
    EXPECT_TRUE(run_until(Stage::drained));
    EXPECT_EQ(ranks.total(&Counters::bytes_sent),
              ranks.total(&Counters::started) * std::int64_t{kBurst});
    EXPECT_EQ(ranks.total(&Counters::bytes_sent), ranks.total(&Counters::bytes_received));
    return analysis::measure(workload, ranks.results(), kPhase);
  }

  static constexpr Nanos kPhase = 300ms;
  test::SimulatedNetwork network;
  WorkloadPlan workload;
  test::Ranks ranks;
};

TEST_F(SimulatedShuffle, PeriodicBurstsTakeWhatTheLinkNeeds) {
  start({.burst = kBurst, .every = 50ms});
  const analysis::Measurement measurement = finish();
  EXPECT_EQ(measurement.count, 3 * 6);
  EXPECT_GT(measurement.mean, kBurst * 8 / 100e6 * 1538 / 1448 * 1e9);
  EXPECT_LT(measurement.max, 25e6);
  EXPECT_FALSE(measurement.overloaded);
  EXPECT_EQ(measurement.completions.count(), 3 * 6 * 8);
  EXPECT_EQ(ranks.total(&Counters::bytes_measured), 3 * 6 * std::int64_t{kBurst});
}

TEST_F(SimulatedShuffle, BackToBackFillsTheLinks) {
  start({.burst = kBurst});
  finish();
  const double ceiling = 3 * 100e6 / 8 * 1448 / 1538 * to_seconds(kPhase);
  EXPECT_NEAR(static_cast<double>(ranks.total(&Counters::bytes_measured)) / ceiling, 0.97, 0.03);
}

TEST_F(SimulatedShuffle, LossCostsTimeButNoByte) {
  network.loss_per_thousand = 20;
  start({.burst = kBurst});
  EXPECT_EQ(finish().unfinished, 0);
}

TEST_F(SimulatedShuffle, LateBurstsAreTimedFromWhenTheyWereDue) {
  start({.burst = kBurst, .every = 15ms});
  const analysis::Measurement measurement = finish();
  EXPECT_TRUE(measurement.overloaded);
  EXPECT_EQ(measurement.count, 3 * 20);
  EXPECT_GT(measurement.max, 25 * (21 - 15) * 1e6);  // The 26th has waited for all before it.
}

TEST_F(SimulatedShuffle, BurstsThatNeverBeganAreKeptAsLowerBounds) {
  start({.burst = kBurst, .every = 50ms});
  run_until(Stage::settled, 190ms);
  network.loss_per_thousand = 1000;
  EXPECT_FALSE(run_until(Stage::settled, 1s));
  ranks.stop(network.now);
  EXPECT_EQ(ranks.total(&Counters::samples), 3 * 6);
  EXPECT_EQ(ranks.total(&Counters::unfinished), 3 * 4);
  EXPECT_EQ(Nanos{ranks.results()[0].counters.max_ns}, 990ms);
}

TEST_F(SimulatedShuffle, AnImpostorGetsNoLoad) {
  set_up({.burst = kBurst});
  std::vector<Endpoint> endpoints = ranks.endpoints();
  endpoints[1].back() ^= 1;  // Rank 1 no longer knows the answer that the others expect.
  ranks.connect(endpoints);
  EXPECT_THAT(test::error_of([&] { run_until(Stage::connected); }),
              HasSubstr("not this run's agent"));
  EXPECT_EQ(ranks.total(&Counters::bytes_sent), 0);
}

TEST_F(SimulatedShuffle, AVanishedPeerIsNamed) {
  start({.burst = kBurst});
  run_until(Stage::settled, 50ms);
  network.now += 10ms;
  ranks.all.pop_back();
  EXPECT_THAT(test::error_of([&] { run_until(Stage::settled); }),
              HasSubstr("h3 (198.18.0.3) failed: Connection reset"));
}

TEST_F(SimulatedShuffle, ASilentNeighbourIsNamed) {
  network.loss_per_thousand = 1000;
  set_up({.burst = kBurst});
  ranks.connect(ranks.endpoints());
  EXPECT_FALSE(run_until(Stage::connected, 1s));
  EXPECT_THAT(ranks.all[0]->unconnected(), HasSubstr("198.18.0.2 does not answer ARP"));
}

TEST_F(SimulatedShuffle, APeerOnAnotherNetworkNeedsAGateway) {
  set_up({.burst = kBurst}, 32);
  EXPECT_THAT(test::error_of([&] { ranks.connect(ranks.endpoints()); }),
              HasSubstr("--dpdk-gateway"));
}

}  // namespace
}  // namespace crosstalk::etl
