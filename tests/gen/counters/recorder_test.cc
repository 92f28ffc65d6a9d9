// Feeds a Recorder the answers of simulated switches, whose true counts are known, and checks what
// the analysis makes of them.

#include "gen/counters/recorder.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "analysis/fabric/counter_totals.h"
#include "core/util/random.h"

namespace crosstalk::counters {
namespace {

using enum CounterKind;
using Answer = std::vector<Reading>;

constexpr Nanos kAskEvery = 250ms;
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

  Answer at(Nanos asked) const {
    const Nanos now = asked - (asked + 1h - first_update) % refresh;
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

Answer with_all(Answer answer, const std::function<std::uint64_t(std::uint64_t)>& change) {
  for (Reading& reading : answer) {
    reading.value = change(reading.value);
  }
  return answer;
}

Answer zeros(const Answer& answer) {
  return with_all(answer, [](std::uint64_t) { return 0; });
}

// One phase, read as a Sampler reads it.
class SimulatedPhase {
 public:
  using Endpoint = std::function<Answer(Nanos at, int number)>;

  explicit SimulatedPhase(const Endpoint& endpoint, std::uint64_t seed = 1) {
    // A run listens before its first phase.
    recorder_.add(0s, endpoint(-kPhaseAndPause, -1));
    recorder_.begin_phase();
    Random jitter(seed);
    for (Nanos at = kLoadBegins - 150ms; at < kLoadEnds;
         at += kAskEvery * 3 / 4 + Nanos{jitter.below(kAskEvery.count() / 2)}) {
      ask(endpoint, at);
    }
    recorder_.end_load(kLoadEnds);
    for (std::optional<Nanos> due = kLoadEnds; due; due = recorder_.wants_more()) {
      ask(endpoint, *due);
    }
    readings_.add(recorder_.traces(), 0s, kMeasured);
  }
  explicit SimulatedPhase(const SimulatedPort& port, std::uint64_t seed = 1)
      : SimulatedPhase([&](Nanos at, int) { return port.at(at); }, seed) {}

  analysis::CounterDelta delta(CounterKind counter_kind,
                               const PortId& port = SimulatedPort{}.id) const {
    return readings_.find({port, counter_kind}).value_or(analysis::CounterDelta{.total = -1});
  }
  // "0", ">=3", or "-1" if they were left out.
  std::string errors(const PortId& port = SimulatedPort{}.id) const {
    const analysis::CounterDelta counted = delta(crc_errors, port);
    return fmt::format("{}{}", counted.lower_bound ? ">=" : "", counted.total);
  }
  bool aborted() const { return aborted_at_.has_value(); }
  Nanos aborted_at() const { return aborted_at_.value_or(Nanos::max()); }
  Nanos ended_at() const { return ended_at_; }

 private:
  void ask(const Endpoint& endpoint, Nanos at) {
    recorder_.add(at, endpoint(at, asked_++));
    ended_at_ = at;
    if (!aborted_at_ && recorder_.sustained_pause({0.95, 2s})) {
      aborted_at_ = at;
    }
  }

  Recorder recorder_{kAskEvery, std::nullopt};
  analysis::CounterTotals readings_;
  int asked_ = 0;
  std::optional<Nanos> aborted_at_;
  Nanos ended_at_{};
};

std::uint64_t any_seed() { return *rc::gen::resize(100, rc::gen::inRange(0, 1'000'000)); }

Nanos any_time(Nanos from, Nanos to) {
  return *rc::gen::resize(100, rc::gen::inRange(from / 1ms, to / 1ms)) * 1ms;
}

SimulatedPort any_adequate_port() {
  const Nanos refresh = *rc::gen::arbitrary<bool>() ? 1ns : any_time(10ms, 4s);
  return {.refresh = refresh, .first_update = any_time(0s, 4s)};
}

RC_GTEST_PROP(Screening, SoundCountersAreExactHoweverSlowAndWheneverTheErrorsCome, ()) {
  SimulatedPort port = any_adequate_port();
  port.errors_at = {kLoadBegins + 1ms, any_time(0s, kMeasured), kLoadEnds - 1ms};
  const SimulatedPhase phase(port, any_seed());
  RC_ASSERT(phase.errors() == "3");
  RC_ASSERT(std::abs(phase.delta(bytes_sent).total - 11.02 * kBytesPerSecond) < 2);
  RC_ASSERT(std::abs(phase.delta(bytes_sent).rate / kBytesPerSecond - 1) < 0.08);
  RC_ASSERT(!phase.delta(paused_ns).lower_bound && !phase.aborted());
  RC_ASSERT(phase.ended_at() <= kLoadEnds + port.refresh + 3 * kAskEvery);
}

RC_GTEST_PROP(Screening, OneBadAnswerChangesNoCountAndPullsNoBrake, ()) {
  SimulatedPort port = any_adequate_port();
  const bool faulty = *rc::gen::arbitrary<bool>();
  port.errors_at.assign(faulty ? 2 : 0, any_time(0s, kMeasured));
  const auto bad = static_cast<int>(any_time(0ms, 50ms) / 1ms);
  const int kind = *rc::gen::resize(100, rc::gen::inRange(0, 4));
  const SimulatedPhase phase(
      [&](Nanos at, int number) {
        const Answer sound = port.at(at);
        const std::array answers{zeros(sound), port.at(at - 600ms), Answer{},
                                 with_all(sound, [](std::uint64_t value) { return 2 * value; })};
        return number == bad ? answers.at(kind) : sound;
      },
      any_seed());
  RC_ASSERT(phase.delta(crc_errors).total == (faulty ? 2 : 0));
  RC_ASSERT(bad >= 35 || !phase.delta(crc_errors).lower_bound);  // The 35th may be the last.
  RC_ASSERT(phase.delta(paused_ns).share() < 0.012 && !phase.aborted());
  RC_ASSERT(phase.delta(bytes_sent).total < 11.03 * kBytesPerSecond);
}

TEST(Screening, AFirstAnswerOfZerosIsNoBaselineEvenWithoutAnEarlierPhase) {
  const SimulatedPort port;
  const SimulatedPhase phase([&](Nanos at, int number) {
    return number < 0 ? Answer{} : number == 0 ? zeros(port.at(at)) : port.at(at);
  });
  EXPECT_EQ(phase.errors(), ">=0");
  EXPECT_NEAR(phase.delta(paused_ns).share(), 0.01, 1e-6);
}

TEST(Screening, ALastingJumpBeyondTimeOrTheLinkIsNotCounted) {
  const SimulatedPort port;
  for (const CounterKind jumping : {bytes_sent, paused_ns}) {
    const SimulatedPhase phase([&](Nanos at, int) {
      Answer answer = port.at(at);
      for (Reading& reading : answer) {
        reading.value += at > 4s && reading.id.counter_kind == jumping ? 5'000'000'000 : 0;
      }
      answer.push_back({.id = {port.id, speed_bps}, .value = 20'000'000});
      return answer;
    });
    EXPECT_EQ(phase.errors(), ">=0");
    EXPECT_NEAR(phase.delta(paused_ns).share(), 0.01, 0.001);
    EXPECT_NEAR(phase.delta(bytes_sent).rate, kBytesPerSecond, 0.05 * kBytesPerSecond);
    EXPECT_FALSE(phase.aborted());
  }
}

RC_GTEST_PROP(Screening, AResetGivesALowerBoundThatKeepsWhatWasSeen, ()) {
  SimulatedPort port{.errors_at = {0s, 9500ms}, .reset_at = any_time(1s, 9s)};
  port.errors_at.push_back(port.reset_at.value_or(0s) - 1ns);  // No answer shows this one.
  const SimulatedPhase phase(port, any_seed());
  RC_ASSERT(phase.errors() == ">=2");
  RC_ASSERT(phase.delta(paused_ns).share() <= 0.01 + 1e-6 && !phase.aborted());
}

TEST(Screening, ATrueStormPullsTheBrakeDespiteABadAnswer) {
  for (const Nanos refresh : {Nanos{1ns}, Nanos{300ms}, Nanos{1s}}) {
    const SimulatedPort port{.refresh = refresh, .paused_share = 1};
    const SimulatedPhase phase(
        [&](Nanos at, int number) { return number == 5 ? zeros(port.at(at)) : port.at(at); });
    // The first update only begins the span, and its ends are known to within a period.
    EXPECT_LT(phase.aborted_at(), kLoadBegins + 2s + 3 * refresh + 1s);
  }
}

TEST(GapsInReadings, MissingAnswersAtEitherEndGiveALowerBoundAndInTheMiddleCostNothing) {
  const auto errors_without = [](Nanos from, Nanos to, std::vector<Nanos> errors_at) {
    const SimulatedPort port{.errors_at = std::move(errors_at)};
    return SimulatedPhase(
               [&](Nanos at, int) { return at >= from && at < to ? Answer{} : port.at(at); })
        .errors();
  };
  EXPECT_EQ(errors_without(5800ms, 1h, {}), ">=0");
  EXPECT_EQ(errors_without(9900ms, 1h, {9950ms}), ">=0");
  EXPECT_EQ(errors_without(2s, 1h, {1s}), ">=1");
  EXPECT_EQ(errors_without(-2s, 2s, {1s}), ">=0");
  EXPECT_EQ(errors_without(-2s, -500ms, {-900ms}), ">=0");
  EXPECT_EQ(errors_without(2s, 8s, {5s}), "1");
  // The count is what it was in the phase before, so it did not rise in between.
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
    Answer answer = port.at(at);
    answer.at(1).value += at >= 12500ms ? 1'000'000'000 : 0;  // Paused from 9 s to 10 s.
    return answer;
  });
  EXPECT_NEAR(phase.delta(paused_ns).share(), 0.1, 0.005);
}

TEST(GapsInReadings, SwitchesThatUpdateOutOfStepEachGiveTheirOwnRate) {
  const std::array ports{
      SimulatedPort{.id = {true, "s1", "p1"}, .refresh = 4s, .first_update = 500ms},
      SimulatedPort{.id = {true, "s2", "p1"}, .refresh = 4s, .first_update = 2700ms},
      SimulatedPort{.id = {true, "s3", "p1"}}};
  const SimulatedPhase phase([&](Nanos at, int) {
    Answer all;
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
