// Feeds a Recorder the responses of simulated switches, whose true counts are known, and checks the
// totals that the analysis derives from them.

#include "gen/counters/recorder.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "analysis/fabric/counter_totals.h"
#include "core/util/random.h"

namespace crosstalk::counters {
namespace {

using enum CounterKind;
using Response = std::vector<Reading>;

constexpr Nanos kReadPeriod = 250ms;
constexpr Nanos kLoadBegins = -1s;
constexpr Nanos kMeasured = 10s;
constexpr Nanos kLoadEnds = kMeasured + 20ms;
constexpr Nanos kPhaseAndPause = 20s;
constexpr double kBytesPerSecond = 2.5e6;

// A port that has counted for an hour, and carries 20 Mb/s while the load runs.
struct SimulatedPort {
  PortId id{true, "leaf", "p1"};
  Nanos refresh = 1ns;
  Nanos first_update{};
  double paused_share = 0.01;
  std::vector<Nanos> errors_at;
  std::optional<Nanos> reset_at;

  Response at(Nanos read_at) const {
    const Nanos now = read_at - (read_at + 1h - first_update) % refresh;
    const bool was_reset = reset_at && now >= *reset_at;
    const Nanos since = was_reset ? *reset_at : -1h;
    const double loaded = to_seconds(std::clamp(now, kLoadBegins, kLoadEnds) -
                                     std::clamp(since, kLoadBegins, kLoadEnds));
    const auto errors =
        std::ranges::count_if(errors_at, [&](Nanos each) { return each >= since && each <= now; });
    const auto reading = [&](CounterKind counter_kind, double history, double rise) {
      return Reading{.id = {id, counter_kind},
                     .name = std::string(name_of(counter_kind)),
                     .value = static_cast<std::uint64_t>((was_reset ? 0 : history) + rise)};
    };
    return {reading(bytes_sent, 1e12, kBytesPerSecond * loaded),
            reading(paused_ns, 3600e9, 1e9 * paused_share * loaded),
            reading(crc_errors, 500, static_cast<double>(errors))};
  }
};

Response with_all(Response response, const std::function<std::uint64_t(std::uint64_t)>& change) {
  for (Reading& reading : response) {
    reading.value = change(reading.value);
  }
  return response;
}

Response zeros(const Response& response) {
  return with_all(response, [](std::uint64_t) { return 0; });
}

// Simulates one phase, reading the endpoint as a Sampler does.
class SimulatedPhase {
 public:
  using Endpoint = std::function<Response(Nanos at, int number)>;

  explicit SimulatedPhase(const Endpoint& endpoint, std::uint64_t seed = 1) {
    // A run reads its switches once before the first phase.
    recorder_.add(0s, endpoint(-kPhaseAndPause, -1));
    recorder_.begin_phase();
    Random jitter(seed);
    for (Nanos at = kLoadBegins - 150ms; at < kLoadEnds;
         at += kReadPeriod * 3 / 4 + Nanos{jitter.below(kReadPeriod.count() / 2)}) {
      read(endpoint, at);
    }
    recorder_.end_load(kLoadEnds);
    for (std::optional<Nanos> due = kLoadEnds; due; due = recorder_.next_read_time()) {
      read(endpoint, *due);
    }
    readings_.add(recorder_.traces(), 0s, kMeasured);
  }
  explicit SimulatedPhase(const SimulatedPort& port, std::uint64_t seed = 1)
      : SimulatedPhase([&](Nanos at, int) { return port.at(at); }, seed) {}

  analysis::CounterDelta delta(CounterKind counter_kind,
                               const PortId& port = SimulatedPort{}.id) const {
    return readings_.find({port, counter_kind}).value_or(analysis::CounterDelta{.total = -1});
  }
  // Formats the CRC errors as "0" or ">=3", or as "-1" if the analysis excluded the counter.
  std::string errors(const PortId& port = SimulatedPort{}.id) const {
    const analysis::CounterDelta counted = delta(crc_errors, port);
    return fmt::format("{}{}", counted.lower_bound ? ">=" : "", counted.total);
  }
  bool aborted() const { return aborted_at_.has_value(); }
  Nanos aborted_at() const { return aborted_at_.value_or(Nanos::max()); }
  Nanos ended_at() const { return ended_at_; }

 private:
  void read(const Endpoint& endpoint, Nanos at) {
    recorder_.add(at, endpoint(at, reads_++));
    ended_at_ = at;
    if (!aborted_at_ && recorder_.sustained_pause({0.95, 2s})) {
      aborted_at_ = at;
    }
  }

  Recorder recorder_{kReadPeriod, std::nullopt};
  analysis::CounterTotals readings_;
  int reads_ = 0;
  std::optional<Nanos> aborted_at_;
  Nanos ended_at_{};
};

std::uint64_t any_seed() { return *rc::gen::resize(100, rc::gen::inRange(0, 1'000'000)); }

Nanos any_time(Nanos from, Nanos to) {
  return *rc::gen::resize(100, rc::gen::inRange(from / 1ms, to / 1ms)) * 1ms;
}

SimulatedPort any_fast_enough_port() {
  const Nanos refresh = *rc::gen::arbitrary<bool>() ? 1ns : any_time(10ms, 4s);
  return {.refresh = refresh, .first_update = any_time(0s, 4s)};
}

RC_GTEST_PROP(Screening, ValidCountersAreExactForAnyUpdateIntervalAndErrorTime, ()) {
  SimulatedPort port = any_fast_enough_port();
  port.errors_at = {kLoadBegins + 1ms, any_time(0s, kMeasured), kLoadEnds - 1ms};
  const SimulatedPhase phase(port, any_seed());
  RC_ASSERT(phase.errors() == "3");
  RC_ASSERT(std::abs(phase.delta(bytes_sent).total - 11.02 * kBytesPerSecond) < 2);
  RC_ASSERT(std::abs(phase.delta(bytes_sent).rate / kBytesPerSecond - 1) < 0.08);
  RC_ASSERT(!phase.delta(paused_ns).lower_bound && !phase.aborted());
  RC_ASSERT(phase.ended_at() <= kLoadEnds + port.refresh + 3 * kReadPeriod);
}

RC_GTEST_PROP(Screening, OneBadResponseChangesNoCountAndCausesNoAbort, ()) {
  SimulatedPort port = any_fast_enough_port();
  const bool faulty = *rc::gen::arbitrary<bool>();
  port.errors_at.assign(faulty ? 2 : 0, any_time(0s, kMeasured));
  const auto bad = static_cast<int>(any_time(0ms, 50ms) / 1ms);
  const int kind = *rc::gen::resize(100, rc::gen::inRange(0, 4));
  const SimulatedPhase phase(
      [&](Nanos at, int number) {
        const Response valid = port.at(at);
        const std::array responses{zeros(valid), port.at(at - 600ms), Response{},
                                   with_all(valid, [](std::uint64_t value) { return 2 * value; })};
        return number == bad ? responses.at(kind) : valid;
      },
      any_seed());
  RC_ASSERT(phase.delta(crc_errors).total == (faulty ? 2 : 0));
  // Read 35 may be the last one.
  RC_ASSERT(bad >= 35 || !phase.delta(crc_errors).lower_bound);
  RC_ASSERT(phase.delta(paused_ns).share() < 0.012 && !phase.aborted());
  RC_ASSERT(phase.delta(bytes_sent).total < 11.03 * kBytesPerSecond);
}

TEST(Screening, AFirstResponseOfZerosIsNotABaselineEvenWithoutAnEarlierPhase) {
  const SimulatedPort port;
  const SimulatedPhase phase([&](Nanos at, int number) {
    return number < 0 ? Response{} : number == 0 ? zeros(port.at(at)) : port.at(at);
  });
  EXPECT_EQ(phase.errors(), ">=0");
  EXPECT_NEAR(phase.delta(paused_ns).share(), 0.01, 1e-6);
}

TEST(Screening, AJumpFasterThanTheClockOrTheLinkIsNotCounted) {
  const SimulatedPort port;
  for (const CounterKind jumping : {bytes_sent, paused_ns}) {
    const SimulatedPhase phase([&](Nanos at, int) {
      Response response = port.at(at);
      for (Reading& reading : response) {
        reading.value += at > 4s && reading.id.counter_kind == jumping ? 5'000'000'000 : 0;
      }
      response.push_back({.id = {port.id, speed_bps}, .value = 20'000'000});
      return response;
    });
    EXPECT_EQ(phase.errors(), ">=0");
    EXPECT_NEAR(phase.delta(paused_ns).share(), 0.01, 0.001);
    EXPECT_NEAR(phase.delta(bytes_sent).rate, kBytesPerSecond, 0.05 * kBytesPerSecond);
    EXPECT_FALSE(phase.aborted());
  }
}

RC_GTEST_PROP(Screening, AResetGivesALowerBoundThatKeepsWhatWasSeen, ()) {
  SimulatedPort port{.errors_at = {0s, 9500ms}, .reset_at = any_time(1s, 9s)};
  port.errors_at.push_back(port.reset_at.value_or(0s) - 1ns);  // No read shows this error.
  const SimulatedPhase phase(port, any_seed());
  RC_ASSERT(phase.errors() == ">=2");
  RC_ASSERT(phase.delta(paused_ns).share() <= 0.01 + 1e-6 && !phase.aborted());
}

TEST(Screening, ARealPauseStormAbortsDespiteABadResponse) {
  for (const Nanos refresh : {Nanos{1ns}, Nanos{300ms}, Nanos{1s}}) {
    const SimulatedPort port{.refresh = refresh, .paused_share = 1};
    const SimulatedPhase phase(
        [&](Nanos at, int number) { return number == 5 ? zeros(port.at(at)) : port.at(at); });
    // The span starts at the first update, and each of its ends is known only to within a period.
    EXPECT_LT(phase.aborted_at(), kLoadBegins + 2s + 3 * refresh + 1s);
  }
}

TEST(GapsInReadings, MissedReadsGiveALowerBoundOnlyAtEitherEnd) {
  const auto errors_without = [](Nanos from, Nanos to, std::vector<Nanos> errors_at) {
    const SimulatedPort port{.errors_at = std::move(errors_at)};
    return SimulatedPhase(
               [&](Nanos at, int) { return at >= from && at < to ? Response{} : port.at(at); })
        .errors();
  };
  EXPECT_EQ(errors_without(5800ms, 1h, {}), ">=0");
  EXPECT_EQ(errors_without(9900ms, 1h, {9950ms}), ">=0");
  EXPECT_EQ(errors_without(2s, 1h, {1s}), ">=1");
  EXPECT_EQ(errors_without(-2s, 2s, {1s}), ">=0");
  EXPECT_EQ(errors_without(-2s, -500ms, {-900ms}), ">=0");
  EXPECT_EQ(errors_without(2s, 8s, {5s}), "1");
  // The count is unchanged since the previous phase, so it did not rise during the missed reads.
  EXPECT_EQ(errors_without(-2s, 2s, {}), "0");
}

TEST(GapsInReadings, AnExporterThatFreezesLateInAPhaseGivesALowerBound) {
  for (const Nanos refresh : {Nanos{1ns}, Nanos{1s}}) {
    const SimulatedPort port{.refresh = refresh, .errors_at = {9s}};
    EXPECT_EQ(
        SimulatedPhase([&](Nanos at, int) { return port.at(std::min<Nanos>(at, 8s)); }).errors(),
        ">=0");
  }
}

TEST(GapsInReadings, ASourceTooSlowForThePhaseIsLeftOutAndNotWaitedFor) {
  const SimulatedPhase phase(SimulatedPort{.refresh = 7s});
  EXPECT_EQ(phase.errors(), "-1");
  EXPECT_EQ(phase.ended_at(), kLoadEnds);
}

TEST(GapsInReadings, APauseAfterASlowCountersLastUpdateInThePhaseStillCounts) {
  const SimulatedPort port{.refresh = 4s, .first_update = 500ms, .paused_share = 0};
  const SimulatedPhase phase([&](Nanos at, int) {
    Response response = port.at(at);
    response.at(1).value += at >= 12500ms ? 1'000'000'000 : 0;  // Paused from 9 s to 10 s.
    return response;
  });
  EXPECT_NEAR(phase.delta(paused_ns).share(), 0.1, 0.005);
}

TEST(GapsInReadings, SwitchesThatUpdateOutOfStepEachGiveTheirOwnRate) {
  const std::array ports{
      SimulatedPort{.id = {true, "s1", "p1"}, .refresh = 4s, .first_update = 500ms},
      SimulatedPort{.id = {true, "s2", "p1"}, .refresh = 4s, .first_update = 2700ms},
      SimulatedPort{.id = {true, "s3", "p1"}}};
  const SimulatedPhase phase([&](Nanos at, int) {
    Response all;
    for (const SimulatedPort& port : ports) {
      std::ranges::move(port.at(at), std::back_inserter(all));
    }
    return all;
  });
  for (const SimulatedPort& port : ports) {
    EXPECT_NEAR(phase.delta(bytes_sent, port.id).rate, kBytesPerSecond, 0.04 * kBytesPerSecond);
    EXPECT_EQ(phase.errors(port.id), "0");
  }
}

}  // namespace
}  // namespace crosstalk::counters
