#include "analysis/verdict/summary.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "analysis/report/export/exports.h"
#include "analysis/report/export/summary_json.h"
#include "analysis/report/text/run_report.h"
#include "analysis/report/text/run_text.h"
#include "analysis/store/plan_json.h"
#include "analysis/store/store.h"
#include "support/plans.h"

// Tests the path from ranks' samples to a run's metrics and verdict, on hand-made samples.

namespace crosstalk::analysis {
namespace {

using testing::HasSubstr;

RankResult result_of(std::uint32_t workload, std::uint32_t rank,
                     const std::vector<Nanos>& durations, std::size_t capacity = 2000) {
  SampleLog log(1, capacity);
  for (const Nanos duration : durations) {
    log.record({.index = log.count(), .duration = duration});
  }
  RankResult result = log.result();
  result.workload = workload;
  result.rank = rank;
  result.counters.verified = 1;
  result.counters.drained = 1;
  return result;
}

TEST(Measurement, AnIterationTakesAsLongAsItsSlowestRank) {
  const Measurement measurement =
      measure(test::workload_of("ring", CollectiveSpec{}, 2),
              std::array{result_of(0, 0, {10ns, 50ns}), result_of(0, 1, {30ns, 20ns})}, 1s);
  EXPECT_EQ(measurement.count, 2);
  EXPECT_EQ(measurement.mean, 40);
}

TEST(Measurement, ABroadcastTakesAsLongAsTheEndOfItsChain) {
  const Measurement measurement =
      measure(test::workload_of("chain", CollectiveSpec{.op = Op::broadcast, .root = 2}, 3),
              std::array{result_of(0, 0, {5ns, 35ns}), result_of(0, 1, {20ns, 20ns}),
                         result_of(0, 2, {39ns, 1ns})},
              1s);
  EXPECT_EQ(measurement.mean, 20);
  EXPECT_EQ(measurement.max, 20);
}

TEST(Measurement, ARareStallCountsOnceEvenWhenTheSampleLogIsFull) {
  std::vector<Nanos> durations(10'000, 100us);
  durations[7777] += 1s;
  const Measurement measurement =
      measure(test::workload_of("ring", CollectiveSpec{}, 2),
              std::array{result_of(0, 0, durations, 50), result_of(0, 1, durations, 50)}, 1s);
  EXPECT_EQ(measurement.count, 10'000);
  EXPECT_DOUBLE_EQ(measurement.mean, 200e3);
  EXPECT_EQ(measurement.max, 1'000'100e3);
}

// A ring of 1 MB on two ranks that takes 1 ms alone, beside a periodic shuffle.
class SummaryOfRounds : public testing::Test {
 protected:
  SummaryOfRounds() { run.plan.workloads[0].ceiling = BitRate{10e9}; }

  // Adds one round for each of `times_together`, which are the ring's times beside the shuffle.
  void add_rounds(const std::vector<Nanos>& times_together, std::size_t samples = 10) {
    for (std::uint32_t round = 0; round < times_together.size(); ++round) {
      const auto ranks = [&](std::uint32_t workload, Nanos time) {
        return std::vector{result_of(workload, 0, {samples, time}),
                           result_of(workload, 1, {samples, time})};
      };
      auto together = ranks(0, times_together[round]);
      std::ranges::move(ranks(1, 5ms), std::back_inserter(together));
      records.push_back({.phase = {round, {0}}, .results = ranks(0, 1ms)});
      records.push_back({.phase = {round, {1}}, .results = ranks(1, 5ms)});
      for (RankResult& rank : records.back().results) {
        rank.counters.bytes_measured = 100'000;  // The shuffle delivers its whole load.
      }
      records.push_back({.phase = {round, {0, 1}}, .results = together});
    }
  }

  Summary summarize() const {
    Summarizer summarizer(run);
    for (const PhaseRecord& record : records) {
      summarizer.add(record);
    }
    return summarizer.summary();
  }

  Metric metric(std::string_view path, std::size_t workload = 0) const {
    return summarize().workloads[workload].metrics.at(path);
  }

  Verdict verdict(const std::string& check) {
    run.plan.checks = {check};
    return summarize().verdict;
  }

  // The counters of the last phase together. Results 0 and 1 are the ring's, 2 and 3 the shuffle's.
  Counters& last_together(std::size_t result) { return records.back().results[result].counters; }

  RunHeader run{.plan = test::plan_of(
                    {test::workload_of("training", CollectiveSpec{.size = 1'000'000}, 2),
                     test::workload_of("etl", ShuffleSpec{.burst = 1000, .every = 100ms}, 2)}),
                .state = RunState::complete};
  std::vector<PhaseRecord> records;
};

TEST_F(SummaryOfRounds, RatesFollowFromSizeAndTime) {
  add_rounds({1ms, 2ms, 4ms});
  last_together(2).bytes_measured = 3'750'000'000;
  EXPECT_EQ(metric("alone.time_us.mean").value, 1000);
  EXPECT_EQ(metric("alone.algbw_GBps").value, 1);
  EXPECT_EQ(metric("alone.busbw_GBps").value, 1);
  EXPECT_DOUBLE_EQ(metric("alone.ceiling_share").value.value_or(0), 0.8);
  EXPECT_DOUBLE_EQ(metric("together.goodput_Gbps", 1).value.value_or(0), 1);
  EXPECT_DOUBLE_EQ(metric("slowdown.mean").value.value_or(0), 2);
  EXPECT_FALSE(metric("alone.ceiling_share", 1).value);
  EXPECT_EQ(summarize().verdict, Verdict::none);
  EXPECT_TRUE(summarize().findings.empty());
}

TEST_F(SummaryOfRounds, ASlowdownIsJudgedByItsInterval) {
  add_rounds({1900us, 2000us, 2100us});  // The interval is 1.76 to 2.26.
  EXPECT_EQ(verdict("training.slowdown.mean <= 2.3"), Verdict::pass);
  EXPECT_EQ(verdict("training.slowdown.mean <= 2.2"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.slowdown.mean.value <= 2.2"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.slowdown.mean <= 1.7"), Verdict::fail);
  EXPECT_EQ(verdict("training.slowdown.mean > 1.7"), Verdict::pass);
  EXPECT_EQ(verdict("training.slowdown.mean == 2"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.wrong == 0"), Verdict::pass);
  EXPECT_EQ(verdict("training.alone.time_us.mean < 1000"), Verdict::fail);
}

TEST_F(SummaryOfRounds, TwoRoundsGiveNoIntervalAndSoNoVerdict) {
  add_rounds({9ms, 9ms});
  EXPECT_EQ(verdict("training.slowdown.mean <= 1.1"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.slowdown.mean <= 100"), Verdict::inconclusive);
}

TEST_F(SummaryOfRounds, AP99NeedsAHundredSamples) {
  add_rounds({2ms, 2ms, 2ms}, 33);
  EXPECT_FALSE(metric("alone.time_us.p99").value);
  EXPECT_THAT(metric("alone.time_us.p99").reason, HasSubstr("100 samples"));
  EXPECT_FALSE(metric("slowdown.p99").value);
  EXPECT_EQ(verdict("training.alone.time_us.p99 < 1e9"), Verdict::inconclusive);
}

TEST_F(SummaryOfRounds, AP99FromShortPhasesIsPooledAndSuggestsALongerPhase) {
  add_rounds({2ms, 2ms, 2ms}, 500);
  EXPECT_EQ(metric("slowdown.p99").value, 2);
  EXPECT_FALSE(metric("slowdown.p99").interval);
  EXPECT_THAT(metric("slowdown.p99").reason, HasSubstr(R"(phase = "22s")"));
}

TEST_F(SummaryOfRounds, ACheckMayFailOnALowerBoundButNeverPass) {
  add_rounds({2ms, 2ms, 2ms});
  last_together(0).unfinished = 1;
  EXPECT_EQ(verdict("training.slowdown.mean <= 1.5"), Verdict::fail);
  EXPECT_EQ(verdict("training.slowdown.mean <= 100"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.together.busbw_GBps >= 0.9"), Verdict::fail);
  EXPECT_EQ(verdict("training.together.busbw_GBps >= 0.1"), Verdict::inconclusive);
  EXPECT_EQ(verdict("training.together.time_us.max >= 1"), Verdict::inconclusive);
  EXPECT_THAT(summary_to_text(summarize()), HasSubstr("≥2.00×"));
  EXPECT_EQ(summarize().findings.at(0).code, FindingCode::unfinished);
}

TEST_F(SummaryOfRounds, OverloadIsNotASlowdown) {
  add_rounds({2ms, 2ms, 2ms});
  last_together(2).backlog_late_ns = 2'000'000'000;
  EXPECT_EQ(metric("together.overloaded", 1).value, 0) << "one late stall is no trend";
  last_together(2).backlog_middle_ns = 1'000'000'000;
  EXPECT_EQ(metric("together.overloaded", 1).value, 1);
  EXPECT_FALSE(metric("slowdown.mean", 1).value);
  EXPECT_EQ(summarize().findings.at(0).code, FindingCode::overloaded);
}

TEST_F(SummaryOfRounds, AWrongSumFailsWithoutAnyCheck) {
  add_rounds({2ms});
  last_together(1).wrong = 3;
  EXPECT_EQ(summarize().verdict, Verdict::fail);
  EXPECT_EQ(metric("wrong").value, 3);
}

TEST_F(SummaryOfRounds, UnverifiedSumsDoNotCountAsCorrect) {
  add_rounds({2ms});
  last_together(1).verified = 0;
  EXPECT_EQ(metric("wrong").value, 0);
  EXPECT_THAT(summarize().findings.at(0).evidence, HasSubstr("together: a phase's sums"));
  records.front().results[1].counters.verified = 0;
  EXPECT_FALSE(metric("wrong").value);
  EXPECT_EQ(verdict("training.alone.count > 0"), Verdict::inconclusive);
}

TEST_F(SummaryOfRounds, TheGeneratorsOwnLimitsAreNamed) {
  add_rounds({2ms});
  last_together(2).late_ns = 6'000'000;
  const auto findings = summarize().findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].code, FindingCode::generator_limited);
  EXPECT_THAT(findings[0].where, testing::ElementsAre("h1"));
  EXPECT_THAT(findings[0].evidence, HasSubstr("together: late"));
}

TEST_F(SummaryOfRounds, JUnitAgreesWithTheVerdictWhateverDecidedIt) {
  const auto junit = [&] {
    std::ostringstream out;
    write_junit(summarize(), out);
    return out.str();
  };
  constexpr const char* kNoFailures = R"(failures="0" errors="0")";
  add_rounds({2ms});
  EXPECT_THAT(junit(), HasSubstr(kNoFailures));
  run.plan.workloads[0].lost_rails = {{1, {"h2/eth1"}}};
  EXPECT_EQ(summarize().verdict, Verdict::inconclusive);
  EXPECT_THAT(junit(), HasSubstr(R"(failures="0" errors="1")"));
  EXPECT_THAT(reasons_of(summarize()), testing::ElementsAre(HasSubstr("rail 1 did not run")));

  run.plan.workloads[0].lost_rails.clear();
  last_together(1).verified = records.front().results[1].counters.verified = 0;
  EXPECT_EQ(summarize().verdict, Verdict::none);
  EXPECT_THAT(junit(), HasSubstr(kNoFailures));
  EXPECT_EQ(verdict("training.alone.count > 0"), Verdict::inconclusive);
  EXPECT_THAT(junit(), HasSubstr(R"(errors="1")"));
}

TEST_F(SummaryOfRounds, ASlowHostMakesAMissInconclusiveForOneRailAsForTheWholeRing) {
  std::get<CollectiveSpec>(run.plan.workloads[0].spec).placement = Placement::rail;
  add_rounds({2ms});
  for (const bool busy : {false, true}) {
    records.front().results[0].threads = {{.busy = busy ? 10s : 1s}};
    for (const char* check :
         {"training.alone.busbw_GBps >= 1.2", "training.rails.0.alone.busbw_GBps >= 1.2"}) {
      EXPECT_EQ(verdict(check), busy ? Verdict::inconclusive : Verdict::fail) << check;
    }
  }
}

TEST_F(SummaryOfRounds, ABrokenRunPassesNothing) {
  add_rounds({2ms, 2ms, 2ms});
  run.state = RunState::broken;
  EXPECT_EQ(verdict("training.slowdown.mean <= 3"), Verdict::inconclusive);
  records.clear();
  EXPECT_FALSE(metric("alone.bytes_sent").value);
  EXPECT_THAT(summary_to_text(summarize()), HasSubstr("INCOMPLETE"));
}

TEST_F(SummaryOfRounds, AStoredRunGivesTheSameSummary) {
  add_rounds({1ms, 2ms, 4ms}, 120);
  run.plan.timing.rounds = 3;
  run.plan.name = "'); DROP TABLE run; --";
  run.plan.checks = {"training.slowdown.p50 <= 9"};
  run.plan.workloads[0].ranks[1].port =
      Port{.name = "eth2", .emulated = true, .link_rate = BitRate{4e11}};
  records[0].results[0].completions = {{64us, 200}};
  const std::string path = testing::TempDir() + "crosstalk-store-" + std::to_string(::getpid());
  RunWriter writer(path, {.plan = run.plan});
  for (const PhaseRecord& record : records) {
    writer.add(record);
  }
  EXPECT_FALSE(analysis::summarize(StoredRun(path)).complete());
  writer.finish(RunState::complete, "");

  const Summary stored = analysis::summarize(StoredRun(path));
  std::filesystem::remove(path);
  EXPECT_EQ(summary_to_json(stored), summary_to_json(summarize()));
  EXPECT_TRUE(stored.run.plan == run.plan);
  EXPECT_THAT(summary_to_text(stored), HasSubstr("emulated"));
}

}  // namespace
}  // namespace crosstalk::analysis
