// Runs the shuffle over our TCP stack at 100 to 800 Gb/s, in simulated time and with infinitely
// fast cores, so that only windows, timers and pacing can keep it from filling the links. Setting
// CROSSTALK_WHOLE_MATRIX runs some hundreds of combinations instead of a selection.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "etl/shuffle.h"
#include "etl/tcp/engine.h"
#include "support/line_rate_network.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace crosstalk::etl {
namespace {

constexpr double kTarget = 0.97;
constexpr Bytes kBurst = 256 * kMiB;
constexpr Nanos kTick = 1us;
// The share of the ceiling that the `paced` load asks for.
constexpr double kPacedShare = 0.9;

enum class Load : std::uint8_t { one_way, single, standard, paced, spark, ray, dask };
constexpr std::array kLoadNames{"one_way", "single", "default", "paced", "spark", "ray", "dask"};

struct Case {
  Load load;
  std::uint32_t ranks;
  int gbps;
  std::uint32_t mtu;
  Nanos round_trip;
  bool tso;

  // The payload bytes per second of full frames with timestamps.
  double ceiling() const { return gbps * 1e9 / 8 * (mtu - 52) / (mtu + 38); }

  // With several peers, Spark and Dask have too few blocks in flight to keep every link busy.
  bool is_limited_by_blocks() const {
    return ranks > 2 && (load == Load::spark || load == Load::dask);
  }

  // Those presets also send several whole blocks to one port at once. They get a buffer that holds
  // them, so that the test measures the stack and not the cost of an incast.
  Bytes switch_buffer() const { return is_limited_by_blocks() ? 64 * kMiB : 4 * kMiB; }

  // If N blocks move at random among M links, a link is busy for N / (N + M - 1) of the time, as in
  // any closed network of equal queues. That leaves out the round trip, hence the wider margin.
  double minimum_share() const {
    const double blocks = ranks * (load == Load::spark ? 5.0 : 10.0);
    return is_limited_by_blocks() ? 0.9 * blocks / (blocks + ranks - 1) : kTarget;
  }

  std::string name() const {
    return fmt::format("{}_{}ranks_{}G_mtu{}_{}us_{}",
                       kLoadNames.at(static_cast<std::size_t>(load)), ranks, gbps, mtu,
                       round_trip / 1us, tso ? "tso" : "plain");
  }
};

// The presets' figures are those of docs/reference/workloads.md.
ShuffleSpec spec_of(const Case& setup) {
  switch (setup.load) {
    case Load::one_way:
    case Load::single:
      return {.connections = 1};
    case Load::paced:
      return {.rate = BitRate{kPacedShare * 8 * setup.ceiling()}};
    case Load::spark:
      return {.connections = 1, .pull = true, .block = 48 * kMiB / 5, .bytes_in_flight = 48 * kMiB};
    case Load::ray:
      return {.connections = 4, .block = 5 * kMiB, .bytes_in_flight = 2 * kGiB};
    case Load::dask:
      return {.connections = divide_up(10U, setup.ranks - 1),
              .block = 2 * kMiB,
              .bytes_in_flight = 20 * kMiB};
    case Load::standard:
      break;
  }
  return {};
}

class LineRate : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    ShuffleSpec spec = spec_of(setup);
    spec.burst = kBurst;
    workload = test::workload_of("etl", spec, setup.ranks);
    if (setup.load == Load::one_way) {
      workload.ranks[0].receives = false;
      workload.ranks[1].sends = false;
    }
    for (std::uint32_t rank = 0; rank < setup.ranks; ++rank) {
      const auto stacks = tcp::make_stacks(std::array{&network.add_port()});
      const Assignment part =
          test::assignment_of(workload, rank, fmt::format("198.18.0.{}", rank + 1));
      const Pattern pattern(part);
      ranks.all.push_back(std::make_unique<Shuffle>(
          part, pattern, tcp::make_engine(stacks[0], part, pattern.outgoing(), pattern.incoming()),
          std::make_shared<BurstTracker>(1), [this] { return network.now(); }));
    }
    const std::vector<Endpoint> endpoints = ranks.endpoints();
    for (const auto& rank : ranks.all) {
      rank->set_peers(endpoints);
    }
    // If all ranks began in the same microsecond, their ARP requests would overflow the rings.
    for (const auto& rank : ranks.all) {
      rank->connect();
      run_for(10us);
    }
    for (const Time limit = network.now() + 10ms; !ranks.reached(WorkloadState::connected);) {
      ASSERT_LT(network.now(), limit) << ranks.all[0]->describe_unconnected();
      run_for(100us);
    }
  }

  void run_for(Nanos span) {
    for (const Time end = network.now() + span; network.now() < end; network.advance(kTick)) {
      for (const auto& rank : ranks.all) {
        while (rank->poll(network.now())) {
        }
      }
    }
  }

  const Case setup = GetParam();
  test::LineRateNetwork network{
      {BitRate{setup.gbps * 1e9}, setup.mtu, setup.round_trip, setup.tso, setup.switch_buffer()}};
  WorkloadPlan workload;
  test::Ranks ranks;
};

TEST_P(LineRate, TheShuffleFillsTheLinks) {
  const Nanos burst_time = from_seconds(static_cast<double>(kBurst) / setup.ceiling());
  const Nanos measured = 3 * burst_time;
  const Time begin = network.now() + burst_time;
  ranks.start({network.now(), begin, begin + measured});
  run_for(burst_time + measured);

  const double requested = setup.ceiling() * (setup.load == Load::paced ? kPacedShare : 1);
  const double share = static_cast<double>(ranks.total(&Counters::bytes_measured)) /
                       (setup.load == Load::one_way ? 1 : setup.ranks) / to_seconds(measured) /
                       requested;
  fmt::print("{:<42} {:5.1f}% of the ceiling, {} frames dropped by the switch\n", setup.name(),
             100 * share, network.switch_drops());
  RecordProperty("share", std::to_string(share));
  EXPECT_GE(share, setup.minimum_share());
  // Data that waited in a queue when the window began counts too.
  EXPECT_LE(share, 1.02);
  EXPECT_EQ(ranks.total(&Counters::ring_drops), 0);
}

std::vector<Case> whole_matrix() {
  std::vector<Case> cases;
  const auto add_links = [&](Load load, std::uint32_t ranks, std::uint32_t mtu) {
    for (const int gbps : {100, 400, 800}) {
      for (const Nanos round_trip : {4us, 50us}) {
        cases.push_back({load, ranks, gbps, mtu, round_trip, false});
        cases.push_back({load, ranks, gbps, mtu, round_trip, true});
      }
    }
  };
  for (const std::uint32_t mtu : {1500, 9000}) {
    add_links(Load::one_way, 2, mtu);
    for (const Load load :
         {Load::single, Load::standard, Load::paced, Load::spark, Load::ray, Load::dask}) {
      add_links(load, 2, mtu);
      add_links(load, mtu == 1500 ? 4 : 8, mtu);
    }
  }
  for (const Load load : {Load::single, Load::standard, Load::spark, Load::ray, Load::dask}) {
    add_links(load, 64, 9000);
  }
  cases.push_back({Load::standard, 64, 800, 1500, 50us, false});
  return cases;
}

std::vector<Case> selection() {
  return {
      {Load::one_way, 2, 100, 1500, 4us, false},   {Load::one_way, 2, 800, 1500, 50us, false},
      {Load::one_way, 2, 800, 9000, 4us, true},    {Load::single, 2, 400, 9000, 4us, false},
      {Load::single, 2, 800, 1500, 50us, true},    {Load::standard, 2, 400, 1500, 4us, false},
      {Load::standard, 2, 800, 1500, 50us, true},  {Load::standard, 8, 100, 9000, 50us, true},
      {Load::standard, 8, 800, 9000, 50us, false}, {Load::standard, 64, 400, 9000, 50us, true},
      {Load::paced, 2, 800, 1500, 4us, false},     {Load::paced, 2, 800, 9000, 50us, true},
      {Load::spark, 2, 400, 1500, 4us, true},      {Load::spark, 2, 800, 9000, 50us, false},
      {Load::spark, 8, 800, 9000, 50us, true},     {Load::spark, 64, 400, 9000, 50us, true},
      {Load::ray, 2, 800, 1500, 4us, false},       {Load::ray, 8, 800, 9000, 50us, true},
      {Load::dask, 2, 800, 1500, 50us, true},      {Load::dask, 8, 800, 9000, 4us, true},
      {Load::dask, 64, 400, 9000, 50us, true},
  };
}

INSTANTIATE_TEST_SUITE_P(Tcp, LineRate,
                         testing::ValuesIn(std::getenv("CROSSTALK_WHOLE_MATRIX") != nullptr
                                               ? whole_matrix()
                                               : selection()),
                         [](const auto& each) { return each.param.name(); });

}  // namespace
}  // namespace crosstalk::etl
