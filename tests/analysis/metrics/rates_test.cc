// Runs the real collectives and shuffles over simulated links, passes their results to the real
// Summarizer, and checks every rate against the bytes that the links counted and against
// arithmetic.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "analysis/verdict/summary.h"
#include "collectives/collective.h"
#include "core/algorithms/iteration.h"
#include "core/model/ceiling.h"
#include "core/model/volumes.h"
#include "etl/shuffle.h"
#include "support/collective_kinds.h"
#include "support/draws.h"
#include "support/fluid_network.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace crosstalk::analysis::rates {
namespace {

using test::any_between;
using testing::HasSubstr;

// The payload of a 100 Mb/s link, in TCP with an MTU of 1500.
constexpr double kTcpShare = 1448.0 / 1538;
constexpr double kLink = 100e6 * kTcpShare;

Bytes bytes_at(double bits_per_second, Nanos time) {
  return static_cast<Bytes>(bytes_in(time, {bits_per_second}));
}

// Simulates one workload alone. Change its plan, call run(), and read its metrics.
class Simulation {
 public:
  Simulation(const decltype(WorkloadPlan::spec)& spec, std::uint32_t ranks)
      : plan(test::plan_of({test::workload_of("load", spec, ranks)})) {
    plan.timing = {.rounds = 1, .warmup = 60ms, .phase = 120ms};
    for (Rank& rank : workload().ranks) {
      rank.transport_kind = TransportKind::kernel;
      rank.port = Port{.mtu = 1500, .link_rate = BitRate{100e6}};
    }
  }

  WorkloadPlan& workload() { return plan.workloads[0]; }

  void set_link(std::uint32_t rank, double bits_per_second) {
    workload().ranks[rank].port = Port{.mtu = 1500, .link_rate = BitRate{bits_per_second}};
  }

  void run() {
    workload().ceiling = ceiling_of(workload());
    Summarizer summarizer({.plan = plan, .state = RunState::complete});
    for (const Phase& phase : phases_of(plan)) {
      results = run_phase(phase.round);
      summarizer.add({.phase = phase, .results = results});
      growing_backlogs += std::ranges::count_if(results, [](const RankResult& rank) {
        return rank.counters.backlog_early_ns < rank.counters.backlog_middle_ns &&
               rank.counters.backlog_middle_ns + Nanos{50ms}.count() <
                   rank.counters.backlog_late_ns;
      });
    }
    summary = summarizer.summary();
  }

  double metric(std::string_view path) const {
    return summary.workloads.at(0).metrics.at(path).value.value_or(std::nan(""));
  }
  double goodput() const { return 1e9 * metric("alone.goodput_Gbps"); }
  bool overloaded() const { return metric("alone.overloaded") == 1; }

  std::string advice_for(FindingCode code) const {
    const auto found = std::ranges::find(summary.findings, code, &Finding::code);
    return found != summary.findings.end() ? found->advice : "";
  }

  // Returns the bits per second that the links carried in the last phase. The times are relative to
  // the start of its measured time.
  double carried_rate(Nanos from, Nanos to) const {
    return rate_for(network_->carried_between(begin_ + from, begin_ + to), to - from).per_second;
  }

  Plan plan;
  Nanos tick = 1ms;
  Nanos stall{};
  Nanos nap{};                        // What the threads report as their sleep between polls.
  std::vector<RankResult> results;    // The results of the last phase.
  std::int64_t growing_backlogs = 0;  // Summed over senders and phases.
  Summary summary;

 private:
  void add_rank(Assignment part, test::Ranks& ranks) {
    const auto clock = [this] { return network_->now(); };
    const auto barrier = std::make_shared<collectives::ThreadBarrier>(workload().threads);
    const auto tracker = std::make_shared<etl::BurstTracker>(workload().threads);
    for (; part.thread < workload().threads; ++part.thread) {
      if (workload().collective() != nullptr) {
        const collectives::Schedule schedule =
            collectives::schedule_of(part.workload, part.rank, part.thread);
        ranks.all.push_back(collectives::make_collective(
            part, schedule, std::make_unique<test::FluidTransport>(*network_, part.rank, schedule),
            barrier, clock));
      } else {
        const etl::Pattern pattern(part);
        ranks.all.push_back(std::make_unique<etl::Shuffle>(
            part, pattern, std::make_unique<test::FluidEngine>(*network_, part.rank, pattern),
            tracker, clock));
      }
    }
  }

  void run_until(WorkloadState stage, const test::Ranks& ranks) {
    const Time deadline = network_->now() + 30s;
    while (!ranks.reached(stage)) {
      if (network_->now() > deadline) {
        fail("the simulated ranks are stuck");
      }
      while (ranks.poll(network_->now())) {
      }
      network_->advance();
    }
  }

  std::vector<RankResult> run_phase(std::uint32_t round) {
    std::vector<BitRate> ports;
    for (const Rank& rank : workload().ranks) {
      ports.push_back(
          {rank.port.value_or(Port{}).link_rate.value_or(BitRate{}).per_second * kTcpShare});
    }
    network_ = std::make_unique<test::FluidNetwork>(ports, tick);
    if (stall > 0ns) {
      network_->stall_at_random(2 * stall, stall, plan.seed);
    }
    test::Ranks ranks{.threads = workload().threads};
    for (std::uint32_t rank = 0; rank < workload().rank_count(); ++rank) {
      add_rank({workload(), rank, {}, rank_names(plan, workload()), round_seed(plan, round, 0)},
               ranks);
    }
    begin_ = network_->now() + plan.timing.warmup;
    ranks.start({network_->now(), begin_, begin_ + plan.timing.phase});
    run_until(WorkloadState::settled, ranks);
    ranks.stop(network_->now());
    run_until(WorkloadState::drained, ranks);
    std::vector<RankResult> all = ranks.results();
    for (std::uint32_t rank = 0; RankResult & result : all) {
      result.rank = rank++;
      result.counters.drained = 1;
      result.counters.nap_ns = nap.count();
    }
    return all;
  }

  std::unique_ptr<test::FluidNetwork> network_;
  Time begin_;
};

bool is_near(double value, double truth, double tolerance) {
  return std::abs(value / truth - 1) <= tolerance;
}

// Returns the algorithm bandwidth in GB/s by the links' own byte counts, while any timed rank was
// measuring. A broadcast's root runs many iterations ahead, and so meets other stalls.
double algbw_on_the_links(const Simulation& run, Bytes size) {
  Nanos first = Nanos::max();
  Nanos last = Nanos::min();
  double bytes_per_iteration = 0;
  for (const RankResult& rank : run.results) {
    if (is_timed(run.plan.workloads[0], rank.rank)) {
      first = std::min(first, rank.samples.front().began);
      last = std::max(last, rank.samples.back().began + rank.samples.back().duration);
    }
    bytes_per_iteration += real(rank.counters.bytes_sent) / real(rank.counters.started);
  }
  return run.carried_rate(first, last) / 8e9 * real(size) / bytes_per_iteration;
}

RC_GTEST_PROP(Rates, EveryCollectiveMatchesItsBytesAndStaysUnderItsCeiling, ()) {
  const std::uint32_t ranks = any_between(2, 4);
  CollectiveSpec spec = test::all_collectives().at(
      any_between(0, static_cast<std::uint32_t>(test::all_collectives().size()) - 1));
  spec.transport = TransportKind::kernel;
  spec.size = size_unit(spec, ranks) * (any_between(64, 80) * kKiB / size_unit(spec, ranks));
  spec.root = any_between(0, ranks - 1);
  Simulation run(spec, ranks);
  run.plan.seed = any_between(1, 1000);
  run.plan.timing = {.rounds = 1, .warmup = 100ms, .phase = 600ms};
  run.tick = 2ms;
  run.set_link(any_between(0, ranks - 1), any_between(0, 1) == 0 ? 100e6 : 70e6);
  run.stall = any_between(0, 1) == 0 ? 0ms : 10ms;
  run.run();

  const double truth = algbw_on_the_links(run, spec.size);
  const double algbw = run.metric("alone.algbw_GBps");
  // A ring All-Reduce takes the slowest rank of each iteration, which may count a stall twice.
  const bool by_slowest = spec.op == Op::all_reduce && spec.algorithm == "ring";
  const double lowest = by_slowest && run.stall > 0ns ? 0.7 : 0.92;
  RC_ASSERT(algbw / truth >= lowest);
  RC_ASSERT(algbw / truth <= 1.08);
  RC_ASSERT(is_near(algbw * 1e3 * run.metric("alone.time_us.mean"), real(spec.size), 1e-9));
  RC_ASSERT(run.metric("alone.bytes_sent") == run.metric("alone.bytes_received"));
  RC_ASSERT(run.metric("alone.ceiling_share") <= 1.02);
  RC_ASSERT(is_near(run.metric("alone.ceiling_share") * run.metric("ceiling_GBps"),
                    run.metric("alone.busbw_GBps"), 1e-9));
}

TEST(Rates, ASendrecvsIterationsAddUpToTheTimeThatPassed) {
  Simulation run(
      CollectiveSpec{.size = 128 * kKiB, .transport = TransportKind::kernel, .op = Op::sendrecv},
      4);
  run.plan.timing.phase = 1s;
  run.stall = 30ms;
  run.run();
  EXPECT_NEAR(run.metric("alone.count") * run.metric("alone.time_us.mean"), 1e6, 0.05e6);
  EXPECT_DOUBLE_EQ(run.metric("alone.time_us.mean"), run.metric("alone.rank_mean_us.max"));
  EXPECT_NEAR(run.metric("alone.ceiling_share") * kLink * 4 / run.carried_rate(0s, 1s), 1, 0.03);
}

TEST(Rates, NoTrainingStepExchangesFasterThanItsCeiling) {
  for (CollectiveSpec spec : test::all_collectives()) {
    spec.transport = TransportKind::kernel;
    spec.size = 96 * kKiB;
    spec.step = TrainingStep{.compute = 20ms};
    Simulation run(spec, 3);
    run.run();
    EXPECT_LE(run.metric("alone.ceiling_share"), 1.0) << test::label_of(spec);
    EXPECT_EQ(run.metric("alone.ceiling_share") > 0.5, ceiling_is_attainable(run.workload()))
        << test::label_of(spec);
  }
}

TEST(Rates, EachRailHasItsOwnCeiling) {
  Simulation run(
      CollectiveSpec{
          .size = 512 * kKiB, .transport = TransportKind::kernel, .placement = Placement::rail},
      4);
  run.workload().rails = 2;
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    run.workload().ranks[rank].host = rank % 2;
    run.workload().ranks[rank].rail = rank / 2;
  }
  run.set_link(3, 25e6);
  run.run();
  EXPECT_DOUBLE_EQ(run.metric("ceiling_GBps"), kLink / 4 / 8e9);
  EXPECT_NEAR(run.metric("rails.0.alone.busbw_GBps"), kLink / 8e9, 0.05 * kLink / 8e9);
  EXPECT_NEAR(run.metric("rails.0.alone.ceiling_share"), 0.975, 0.025);
  EXPECT_NEAR(run.metric("rails.1.alone.ceiling_share"), 0.975, 0.025);
}

enum class Pacing : std::uint8_t {
  back_to_back,
  capped,
  periodic,
  staged,
  ingest,
  peak_profile,
  stragglers,
  random,
  too_often,
};

// Each sender offers `light_rate` bits per second, except with back_to_back and too_often.
ShuffleSpec spec_for(Pacing pacing, double light_rate, Nanos every) {
  ShuffleSpec spec{.burst = bytes_at(light_rate, every), .every = every};
  switch (pacing) {
    case Pacing::back_to_back:
      return {.burst = Bytes{any_between(40, 600)} * kKiB};
    case Pacing::capped:
      return {.burst = bytes_at(light_rate, every), .rate = BitRate{light_rate}};
    case Pacing::periodic:
      break;
    case Pacing::staged:
      spec.rate = BitRate{1.5 * light_rate};
      spec.staging = spec.burst / 2;
      break;
    case Pacing::ingest:
      spec.ingest = Ingest{};
      break;
    case Pacing::peak_profile:
      spec.peak_profile = PeakProfile{{light_rate / 2}, {2.5 * light_rate}, every / 4};
      spec.burst /= 4;
      spec.in_flight = 64;
      break;
    case Pacing::stragglers:
      spec.stragglers = Stragglers{0.5, every / 2};
      break;
    case Pacing::random:
      spec.random_arrivals = true;
      break;
    case Pacing::too_often:
      return {.burst = bytes_at(2 * kLink, 18ms), .every = 18ms};
  }
  return spec;
}

RC_GTEST_PROP(Rates, EveryShuffleMatchesItsBytesAndStaysUnderItsCeiling, ()) {
  const std::uint32_t ranks = any_between(3, 4);
  const auto pacing = static_cast<Pacing>(any_between(0, static_cast<int>(Pacing::too_often)));
  // Even if all send to one, a burst takes under half of its period.
  ShuffleSpec spec = spec_for(pacing, kLink / 8, 2ms * any_between(30, 80));
  const std::uint32_t spread = any_between(0, 2);
  spec.incast = spread == 1;
  if (spread == 2) {
    spec.skew = Skew{real(any_between(2, 20)), any_between(0, ranks - 1)};
  }
  spec.connections = any_between(1, 2);
  spec.pull = any_between(0, 1) == 1;
  Simulation run(spec, ranks);
  run.plan.seed = any_between(1, 1000);
  run.plan.timing = {.rounds = 1, .warmup = spec.every.value_or(40ms), .phase = 160ms};
  run.tick = 2ms;
  run.workload().threads = any_between(1, 2);
  run.workload().ranks[0].sends = any_between(0, 3) > 0;
  run.run();

  Nanos span = run.plan.timing.phase;
  span -= spec.every && !spec.random_arrivals ? span % *spec.every : 0ns;
  // The tolerance covers the extra byte that announces each part to a receiver that pulls.
  RC_ASSERT(std::abs(run.goodput() - run.carried_rate(0ns, span)) <= 1e-3 * kLink);
  RC_ASSERT(run.metric("alone.bytes_sent") == run.metric("alone.bytes_received"));
  RC_ASSERT(run.metric("alone.ceiling_share") <= 1.0);
  RC_ASSERT(run.overloaded() == (pacing == Pacing::too_often));
  if (pacing >= Pacing::capped && pacing <= Pacing::stragglers) {
    // A rate-limited sender idles while a part is announced and requested, and never catches up.
    const double delivered = run.goodput() / 1e9 / run.metric("offered_Gbps");
    RC_ASSERT(delivered >= (pacing == Pacing::capped && spec.pull ? 0.8 : 0.95));
    RC_ASSERT(delivered <= 1.05);
    RC_ASSERT(is_near(run.metric("alone.ceiling_share") * run.metric("ceiling_Gbps") * 1e9,
                      run.goodput(), 1e-9));
  }
}

TEST(Rates, GoodputEqualsTheOfferedLoadWhenThePeriodDoesNotDivideThePhase) {
  Simulation run(ShuffleSpec{.burst = 600'000, .every = 300ms, .connections = 1}, 3);
  run.plan.timing = {.rounds = 2, .warmup = 100ms, .phase = 500ms};
  run.tick = 5ms;
  run.run();
  EXPECT_EQ(run.metric("alone.count"), 2 * 2 * 3);
  EXPECT_DOUBLE_EQ(run.goodput(), 3 * 16e6);
  EXPECT_THAT(run.summary.workloads[0].distribution.rounds_of("alone.goodput_Gbps"),
              testing::ElementsAre(testing::DoubleEq(0.048), testing::DoubleEq(0.048)));
}

TEST(Rates, ASendersRateHoldsWhicheverOfItsThreadsHasTheBurst) {
  Simulation run(
      ShuffleSpec{.burst = 125'000, .connections = 1, .rate = BitRate{10e6}, .incast = true}, 4);
  run.workload().threads = 3;
  run.plan.timing.phase = 1s;
  run.tick = 2ms;
  run.run();
  EXPECT_NEAR(run.goodput(), 40e6, 0.4e6);
}

TEST(Rates, ASendersStagingHoldsABurstWhicheverOfItsThreadsHasIt) {
  Simulation run(ShuffleSpec{.burst = 100'000,
                             .every = 100ms,
                             .connections = 1,
                             .rate = BitRate{10e6},
                             .staging = 100'000,
                             .incast = true},
                 4);
  run.workload().threads = 3;
  run.run();
  EXPECT_EQ(run.metric("alone.spilled_share"), 0);
  EXPECT_NEAR(run.metric("alone.time_us.mean"), 80e3, 2e3);
}

TEST(Rates, UnderSkewTheHotReceiverSetsTheCeiling) {
  Simulation run(ShuffleSpec{.burst = 256 * kKiB, .connections = 1, .skew = Skew{100, 2}}, 4);
  run.plan.timing.phase = 600ms;
  run.run();
  // Three senders fill the hot receiver's port with 100 of every 102 bytes that they send. The hot
  // receiver's own bursts go to the others.
  EXPECT_DOUBLE_EQ(run.metric("ceiling_Gbps"), (1.02 + 1) * kLink / 1e9);
  EXPECT_NEAR(run.metric("alone.ceiling_share"), 0.98, 0.02);
}

TEST(Rates, OneLongSkewedBurstIsHeldToTheCeilingOfWhatItDelivered) {
  Simulation run(ShuffleSpec{.burst = 2 * kMiB, .connections = 1, .skew = Skew{4, 2}}, 4);
  run.plan.timing = {.rounds = 1, .warmup = 0ms, .phase = 60ms};
  run.tick = 5ms;
  run.run();
  EXPECT_GT(run.goodput(), 3.5 * kLink) << "the other receivers' parts arrive first";
  EXPECT_LE(run.metric("alone.ceiling_share"), 1);
}

TEST(Rates, ARotatingIncastExceedsOneLinkButCannotFillAllLinks) {
  Simulation run(ShuffleSpec{.burst = 128 * kKiB, .connections = 1, .incast = true}, 4);
  run.plan.timing.phase = 600ms;
  run.run();
  EXPECT_GT(run.goodput(), 2 * kLink);
  EXPECT_LT(run.metric("alone.ceiling_share"), 0.8);
  const auto verdict = [&](double limit) {
    const Metrics::Entry& share = *run.summary.workloads[0].metrics.entry("alone.ceiling_share");
    return run.summary.validity
        .judge({.relation = Relation::at_least, .limit = limit, .info = share.info}, share.metric)
        .verdict;
  };
  EXPECT_EQ(verdict(0.8), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.3), Verdict::pass);
}

TEST(Rates, AnIncastOnOneReceiverHasItsLinkForACeiling) {
  Simulation run(ShuffleSpec{.burst = 128 * kKiB, .connections = 1, .incast = true}, 4);
  for (Rank& rank : run.workload().ranks) {
    rank.receives = rank.host == 0;
    rank.sends = !rank.receives;
  }
  run.run();
  EXPECT_DOUBLE_EQ(run.metric("ceiling_Gbps"), kLink / 1e9);
  EXPECT_NEAR(run.metric("alone.ceiling_share"), 0.99, 0.01);
  EXPECT_TRUE(ceiling_is_attainable(run.workload()));
}

// Five rounds of 20 bursts from each of four senders.
Simulation random_arrivals_at(double load) {
  Simulation run(ShuffleSpec{.burst = bytes_at(load * kLink, 100ms),
                             .every = 100ms,
                             .connections = 1,
                             .random_arrivals = true},
                 4);
  run.plan.timing = {.rounds = 5, .warmup = 500ms, .phase = 2s};
  run.tick = 10ms;
  run.run();
  return run;
}

TEST(Overload, RandomArrivalsAreOverloadOnlyAboveWhatTheLinksCarry) {
  const Simulation enough = random_arrivals_at(0.82);
  EXPECT_FALSE(enough.overloaded());
  EXPECT_GT(enough.growing_backlogs, 0) << "the draw must have a clump that looks like overload";
  const Simulation too_much = random_arrivals_at(1.3);
  EXPECT_TRUE(too_much.overloaded());
  EXPECT_THAT(too_much.advice_for(FindingCode::overloaded), HasSubstr("what the fabric can carry"));
}

TEST(Overload, TheShufflesOwnRateIsNamed) {
  Simulation run(ShuffleSpec{.burst = 50'000, .every = 10ms, .rate = BitRate{20e6}}, 2);
  run.run();
  EXPECT_THAT(run.advice_for(FindingCode::overloaded), HasSubstr("own `rate` of 20.0 Mb/s"));
}

TEST(Overload, TooFewBytesInFlightAreNotBlamedOnTheFabric) {
  Simulation run(ShuffleSpec{.burst = 1000, .every = 500us, .connections = 1}, 2);
  run.run();
  EXPECT_LT(run.metric("alone.ceiling_share"), 0.1);
  EXPECT_THAT(run.advice_for(FindingCode::overloaded), HasSubstr("raise `in_flight`"));
}

TEST(Overload, ABacklogDoesNotHideThreadsThatSleep) {
  Simulation run(ShuffleSpec{.burst = 1000, .every = 500us, .connections = 1}, 2);
  run.nap = 1ms;
  run.run();
  EXPECT_THAT(run.advice_for(FindingCode::overloaded), HasSubstr("threads that sleep"));
  EXPECT_THAT(run.advice_for(FindingCode::generator_limited), HasSubstr("a core for each thread"));
}

}  // namespace
}  // namespace crosstalk::analysis::rates
