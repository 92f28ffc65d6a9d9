#include "etl/shuffle.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "analysis/stats/measurement.h"
#include "core/model/shuffle_rails.h"
#include "etl/tcp/engine.h"
#include "support/plans.h"
#include "support/ranks.h"
#include "support/simulated_network.h"

namespace crosstalk::etl {
namespace {

using testing::HasSubstr;

RC_GTEST_PROP(Pattern, PartsAddUpToTheBurstAndBothEndsAgree, ()) {
  ShuffleSpec spec{.burst = *rc::gen::inRange<Bytes>(100, kGiB),
                   .connections = *rc::gen::inRange(1U, 6U),
                   .incast = *rc::gen::arbitrary<bool>()};
  if (!spec.incast && *rc::gen::arbitrary<bool>()) {
    spec.skew = Skew{*rc::gen::inRange(10, 80) / 10.0, 1};
  }
  const std::int64_t burst = *rc::gen::inRange(0, 1000);
  WorkloadPlan workload = test::workload_of("etl", spec, *rc::gen::inRange(2U, 12U));
  for (Rank& rank : std::span{workload.ranks}.subspan(2)) {
    rank.sends = *rc::gen::arbitrary<bool>();
    rank.receives = !rank.sends || *rc::gen::arbitrary<bool>();
  }
  workload.threads = *rc::gen::inRange(1U, 6U);
  const std::vector<std::string> nics(*rc::gen::inRange(1U, 4U));
  spread_over_rails({}, workload, std::vector(workload.ranks.size(), nics));
  std::map<std::array<std::uint32_t, 4>, Bytes> sent;
  decltype(sent) expected;
  for (std::uint32_t rank = 0; rank < workload.ranks.size(); ++rank) {
    Bytes total = 0;
    for (std::uint32_t thread = 0; thread < workload.threads; ++thread) {
      Assignment part = test::assignment_of(workload, rank);
      part.thread = thread;
      const Pattern pattern(part);
      std::size_t stream = 0;
      for (const StreamKey& key : pattern.outgoing()) {
        total += sent[{rank, key.peer, key.index, thread}] = pattern.part(stream++, burst);
        RC_ASSERT(workload.ranks[key.peer].rail == workload.ranks[rank].rail);
      }
      for (const StreamKey& key : pattern.incoming()) {
        expected[{key.peer, rank, key.index, thread}] = pattern.part(stream++, burst);
      }
    }
    RC_ASSERT(total == (workload.ranks[rank].sends ? spec.burst : 0));
  }
  RC_ASSERT(sent == expected);
}

TEST(Pattern, AStagesReceiversGetTheirWeightsFromTheOthersInProportion) {
  const Stage stage{
      .duration = 1s, .size = 12'000'000, .bursts = 2, .reads = {3, 2, 1}, .writes = {1, 1, 2}};
  const WorkloadPlan workload = test::workload_of(
      "etl", ShuffleSpec{.burst = 6'000'000, .every = 1s, .connections = 1, .stages = {stage}}, 3);
  const auto sent_by = [&](std::uint32_t rank) {
    const Assignment part = test::assignment_of(workload, rank);
    const Pattern pattern(part);
    std::map<std::uint32_t, Bytes> bytes;
    for (std::size_t stream = 0; const StreamKey& key : pattern.outgoing()) {
      bytes[key.peer] = pattern.part(stream++, 0);
    }
    return bytes;
  };
  using BytesByPeer = std::map<std::uint32_t, Bytes>;
  EXPECT_EQ(sent_by(0), (BytesByPeer{{1, 2'000'000}, {2, 1'500'000}}));
  EXPECT_EQ(sent_by(1), (BytesByPeer{{0, 3'000'000}, {2, 1'500'000}}));
  EXPECT_EQ(sent_by(2), (BytesByPeer{{0, 6'000'000}, {1, 4'000'000}}));
}

// Three hosts with our own TCP on 100 Mb/s ports, where a burst of 250 kB takes 21 to 23 ms.
class SimulatedShuffle : public testing::Test {
 protected:
  static constexpr Bytes kBurst = 250'000;

  void set_up(const ShuffleSpec& spec, int prefix_length = 24) {
    workload = test::workload_of("etl", spec, 3);
    workload.threads = static_cast<std::uint32_t>(ranks.threads);
    for (std::uint8_t rank = 0; rank < 3; ++rank) {
      workload.ranks[rank].sends = !incast || rank != 2;
      workload.ranks[rank].receives = !incast || rank == 2;
    }
    for (std::uint8_t rank = 0; rank < 3; ++rank) {
      const auto stacks = tcp::make_stacks(network.add_port({.mac = {2, 0, 0, 0, 0, rank},
                                                             .address = 0xc6120001U + rank,
                                                             .prefix_length = prefix_length,
                                                             .vlan = vlan},
                                                            workload.threads));
      const auto tracker = std::make_shared<BurstTracker>(workload.threads);
      Assignment part = test::assignment_of(workload, rank, "198.18.0." + std::to_string(rank + 1));
      for (; part.thread < workload.threads; ++part.thread) {
        const Pattern pattern(part);
        ranks.all.push_back(std::make_unique<Shuffle>(
            part, pattern,
            tcp::make_engine(stacks[part.thread], part, pattern.outgoing(), pattern.incoming()),
            tracker, [this] { return network.now; }));
      }
    }
  }

  bool run_until(WorkloadState state, Nanos limit = 20s) {
    return ranks.simulate_until(state, network.now, tick, limit);
  }

  void start(const ShuffleSpec& spec) {
    set_up(spec);
    ranks.connect(ranks.endpoints());
    ASSERT_TRUE(run_until(WorkloadState::connected));
    ranks.start({network.now, network.now + 100ms, network.now + 100ms + kPhase});
  }

  analysis::Measurement finish() {
    EXPECT_TRUE(run_until(WorkloadState::settled));
    ranks.stop(network.now);
    EXPECT_TRUE(run_until(WorkloadState::drained));
    EXPECT_EQ(ranks.total(&Counters::bytes_sent),
              ranks.total(&Counters::started) * std::int64_t{kBurst});
    EXPECT_EQ(ranks.total(&Counters::bytes_sent), ranks.total(&Counters::bytes_received));
    return analysis::measure(workload, ranks.results(), kPhase);
  }

  // The shuffle's goodput, as a share of one port's maximum.
  double share_of_link() const {
    return static_cast<double>(ranks.total(&Counters::bytes_measured)) /
           (100e6 / 8 * 1448 / 1538 * to_seconds(kPhase));
  }

  // Two senders saturate the third host's port, whose queue holds 150 kB. Returns the queue's
  // statistics after the flows have stabilized.
  test::SimulatedNetwork::Egress run_incast(ShuffleSpec spec, Bytes marks_above) {
    incast = true;
    tick = 50us;
    spec.burst = 100 * kMiB;
    network.egress = {marks_above, 150'000};
    start(spec);
    run_until(WorkloadState::settled, 100ms);
    network.egress = {marks_above, 150'000};
    run_until(WorkloadState::settled, kPhase);
    return network.egress.value_or(test::SimulatedNetwork::Egress{});
  }

  static constexpr Nanos kPhase = 300ms;
  Nanos tick = 250us;
  bool incast = false;
  tcp::Vlan vlan = tcp::kUntagged;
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
  EXPECT_NEAR(share_of_link() / 3, 0.97, 0.03);
}

// Each rank runs two shuffles on one stack, and the NICs pause the class of the first.
TEST(ShufflesOfTwoClasses, APausedClassDoesNotHoldBackTheOther) {
  constexpr Dscp kPaused = 26;
  constexpr Nanos kPhase = 100ms;
  test::SimulatedNetwork network;
  network.pausable_dscp = kPaused;
  std::array<test::Ranks, 2> shuffles;
  WorkloadPlan workload = test::workload_of("etl", ShuffleSpec{.burst = 250'000}, 2);
  for (std::uint8_t rank = 0; rank < 2; ++rank) {
    const auto stacks = tcp::make_stacks(network.add_port(
        {.mac = {2, 0, 0, 0, 0, rank}, .address = 0xc6120001U + rank, .prefix_length = 24}, 1));
    for (test::Ranks& shuffle : shuffles) {
      workload.dscp = &shuffle == shuffles.data() ? kPaused : 8;
      const Assignment part =
          test::assignment_of(workload, rank, "198.18.0." + std::to_string(rank + 1));
      const Pattern pattern(part);
      shuffle.all.push_back(std::make_unique<Shuffle>(
          part, pattern, tcp::make_engine(stacks[0], part, pattern.outgoing(), pattern.incoming()),
          std::make_shared<BurstTracker>(1), [&] { return network.now; }));
    }
  }
  for (const test::Ranks& shuffle : shuffles) {
    shuffle.connect(shuffle.endpoints());
    ASSERT_TRUE(shuffle.simulate_until(WorkloadState::connected, network.now, 250us, 1s));
  }
  network.is_paused = true;
  const Time begin = network.now + 50ms;
  for (const test::Ranks& shuffle : shuffles) {
    shuffle.start({network.now, begin, begin + kPhase});
  }
  for (; network.now <= begin + kPhase; network.now += 250us) {
    while (shuffles[0].poll(network.now) || shuffles[1].poll(network.now)) {
    }
  }
  EXPECT_EQ(shuffles[0].total(&Counters::bytes_measured), 0);
  EXPECT_GT(shuffles[1].total(&Counters::bytes_measured),
            0.9 * 2 * 100e6 / 8 * 1448 / 1538 * to_seconds(kPhase));
}

TEST_F(SimulatedShuffle, EveryByteArrivesDespiteLoss) {
  network.loss_per_thousand = 20;
  start({.burst = kBurst});
  EXPECT_EQ(finish().unfinished, 0);
}

TEST_F(SimulatedShuffle, EveryByteArrivesWithMergedSegmentsOnAVlan) {
  network.loss_per_thousand = 5;
  network.checksums = tcp::Checksums::good;
  vlan = 7;
  start({.burst = kBurst});
  EXPECT_EQ(finish().unfinished, 0);
}

TEST_F(SimulatedShuffle, WithRssEveryPacketArrivesOnItsOwnThread) {
  ranks.threads = 3;
  start({.burst = kBurst, .every = 50ms, .connections = 3});
  const analysis::Measurement measurement = finish();
  EXPECT_EQ(measurement.count, 3 * 6);
  // A burst includes every thread's blocks.
  EXPECT_GT(measurement.mean, kBurst * 8 / 100e6 * 1538 / 1448 * 1e9);
  EXPECT_EQ(measurement.completions.count(), 3 * 6 * 6);
  EXPECT_EQ(ranks.total(&Counters::handed_over), 0);
  for (const auto& thread : ranks.all) {
    EXPECT_NEAR(static_cast<double>(thread->bytes_received()),
                static_cast<double>(ranks.total(&Counters::bytes_received)) / 9, 100);
  }
}

TEST_F(SimulatedShuffle, WithoutRssPacketsAreRedirectedToTheirThread) {
  ranks.threads = 2;
  network.uses_rss = false;
  start({.burst = kBurst});
  finish();
  EXPECT_GT(ranks.total(&Counters::handed_over), 1000);
  EXPECT_NEAR(share_of_link() / 3, 0.97, 0.03);
}

TEST_F(SimulatedShuffle, AThreadWithNothingToSendDoesNotDelayBursts) {
  ranks.threads = 2;
  incast = true;
  start({.burst = kBurst, .every = 50ms, .connections = 1});
  EXPECT_EQ(finish().count, 2 * 6);
}

TEST_F(SimulatedShuffle, ARateIsKeptOverAllOfASendersThreads) {
  ranks.threads = 2;
  start({.burst = kBurst, .rate = BitRate{60e6}});
  finish();
  EXPECT_NEAR(share_of_link() * 100e6 * 1448 / 1538 / (3 * 60e6), 1, 0.01);
}

TEST_F(SimulatedShuffle, PullModeDeliversEveryByteAndDoesNotCountOffers) {
  ranks.threads = 2;
  network.loss_per_thousand = 10;
  start({.burst = kBurst, .pull = true, .block = 7'001, .bytes_in_flight = 60'000});
  EXPECT_EQ(finish().unfinished, 0);
}

TEST_F(SimulatedShuffle, AReceiverThatPullsLimitsItsQueueHoweverManySend) {
  const auto queue =
      run_incast({.pull = true, .block = 10'000, .bytes_in_flight = 50'000}, 1'000'000);
  EXPECT_EQ(queue.dropped, 0);
  EXPECT_LT(queue.queue_depth_sum / static_cast<double>(queue.packets), 50'000);
  EXPECT_GT(share_of_link(), 0.97);
}

TEST_F(SimulatedShuffle, SendersThatPushEachAddTheirOwnBytesInFlight) {
  const auto queue = run_incast({.block = 10'000, .bytes_in_flight = 50'000}, 1'000'000);
  EXPECT_NEAR(queue.queue_depth_sum / static_cast<double>(queue.packets), 85'000, 15'000);
}

TEST_F(SimulatedShuffle, TheHotReceiverGetsItsFactorFromEachSender) {
  start({.burst = kBurst, .every = 100ms, .skew = Skew{4, 1}});
  finish();
  // The hot rank gets 4/5 of a burst from each of two senders. Rank 0 gets 1/5 from one sender, and
  // half of the hot rank's burst.
  EXPECT_NEAR(static_cast<double>(ranks.all[1]->bytes_received()) /
                  static_cast<double>(ranks.all[0]->bytes_received()),
              1.6 / 0.7, 0.001);
}

TEST_F(SimulatedShuffle, AnIncastMovesBetweenReceiversAndLosesNoByte) {
  start({.burst = kBurst, .every = 30ms, .pull = true, .incast = true});
  finish();
  for (const auto& rank : ranks.all) {
    EXPECT_GT(rank->bytes_received(), 0U);
    EXPECT_EQ(rank->bytes_received() % kBurst, 0U);
  }
}

TEST_F(SimulatedShuffle, StagingDrainsABurstAtItsRate) {
  start({.burst = kBurst, .every = 100ms, .rate = BitRate{25e6}, .staging = kBurst});
  EXPECT_NEAR(finish().mean, 80e6, 2e6);
  EXPECT_EQ(ranks.total(&Counters::bytes_spilled), 0);
}

TEST_F(SimulatedShuffle, BytesBeyondTheStagingBufferAreSentAtOnce) {
  start({.burst = kBurst, .every = 100ms, .rate = BitRate{25e6}, .staging = kBurst / 2});
  EXPECT_NEAR(finish().mean, 40e6, 3e6);
  EXPECT_NEAR(static_cast<double>(ranks.total(&Counters::bytes_spilled)) /
                  static_cast<double>(ranks.total(&Counters::bytes_sent)),
              0.5, 0.03);
}

TEST_F(SimulatedShuffle, TrainersThatAreFedInTimeNeverStarve) {
  start({.burst = kBurst, .every = 50ms, .ingest = Ingest{}});
  finish();
  EXPECT_EQ(ranks.total(&Counters::starved_ns), 0);
  EXPECT_EQ(ranks.total(&Counters::bytes_measured), 3 * 6 * std::int64_t{kBurst});
}

TEST_F(SimulatedShuffle, TrainersFedAtHalfTheirDemandStarveHalfTheTime) {
  start({.burst = kBurst, .every = 25ms, .rate = BitRate{40e6}, .ingest = Ingest{}});
  finish();
  EXPECT_NEAR(to_seconds(Nanos{ranks.total(&Counters::starved_ns)}) / 3 / to_seconds(kPhase), 0.5,
              0.03);
}

TEST_F(SimulatedShuffle, CubicFillsAQueueUntilItOverflows) {
  const auto queue = run_incast({}, 30'000);
  EXPECT_EQ(queue.marked, 0);
  EXPECT_GT(queue.dropped, 0);
  EXPECT_GT(queue.queue_depth_sum / static_cast<double>(queue.packets), 100'000);
}

TEST_F(SimulatedShuffle, CubicWithEcnReactsToMarksAndLosesNothing) {
  const auto queue = run_incast({.ecn = true}, 60'000);
  EXPECT_GT(queue.marked, 0);
  EXPECT_EQ(queue.dropped, 0);
  EXPECT_GT(share_of_link(), 0.97);
}

TEST_F(SimulatedShuffle, DctcpHoldsAQueueAtItsThresholdAndLosesNothing) {
  const auto queue = run_incast({.congestion = Congestion::dctcp}, 45'000);
  EXPECT_EQ(queue.dropped, 0);
  EXPECT_NEAR(queue.queue_depth_sum / static_cast<double>(queue.packets), 45'000, 12'000);
  EXPECT_GT(share_of_link(), 0.97);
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
  run_until(WorkloadState::settled, 190ms);
  network.loss_per_thousand = 1000;
  EXPECT_FALSE(run_until(WorkloadState::settled, 1s));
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
  EXPECT_THAT(test::error_of([&] { run_until(WorkloadState::connected); }),
              HasSubstr("not this run's agent"));
  EXPECT_EQ(ranks.total(&Counters::bytes_sent), 0);
}

TEST_F(SimulatedShuffle, AVanishedPeerIsNamed) {
  start({.burst = kBurst});
  run_until(WorkloadState::settled, 50ms);
  network.now += 10ms;
  ranks.all.pop_back();
  EXPECT_THAT(test::error_of([&] { run_until(WorkloadState::settled); }),
              HasSubstr("h3 (198.18.0.3) failed: Connection reset"));
}

TEST_F(SimulatedShuffle, ASilentNeighbourIsNamed) {
  network.loss_per_thousand = 1000;
  set_up({.burst = kBurst});
  ranks.connect(ranks.endpoints());
  EXPECT_FALSE(run_until(WorkloadState::connected, 1s));
  EXPECT_THAT(ranks.all[0]->describe_unconnected(), HasSubstr("198.18.0.2 does not answer ARP"));
}

TEST_F(SimulatedShuffle, APeerOnAnotherNetworkNeedsAGateway) {
  set_up({.burst = kBurst}, 32);
  EXPECT_THAT(test::error_of([&] { ranks.connect(ranks.endpoints()); }),
              HasSubstr("--dpdk-gateway"));
}

}  // namespace
}  // namespace crosstalk::etl
