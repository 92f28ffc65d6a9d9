#include "analysis/verdict/validity.h"

#include <gmock/gmock.h>

#include <sstream>

#include "analysis/report/export/exports.h"
#include "analysis/report/export/summary_json.h"
#include "analysis/report/text/run_report.h"
#include "analysis/studies/budget/budget.h"
#include "analysis/studies/compare/comparison.h"
#include "analysis/studies/sweep/sweep.h"
#include "analysis/verdict/forecast.h"
#include "support/modelled_run.h"

// Tests the verdict and its scope on modelled runs, whose fabric and hosts are known.

namespace crosstalk::analysis {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// By default the fabric gives the ring priority, and the shuffle is heavy enough to test that.
class ModelledVerdict : public testing::Test {
 protected:
  Summary with_check(const std::string& check = "training.slowdown.in_burst <= 1.25") {
    run.checks = {check};
    return run.summarize();
  }

  static std::vector<std::string_view> not_tested_codes(const Summary& summary) {
    std::vector<std::string_view> codes;
    codes.reserve(summary.scope.not_tested.size());
    for (const NotTested& untested : summary.scope.not_tested) {
      codes.push_back(name_of(untested.code));
    }
    return codes;
  }

  static bool has_finding(const Summary& summary, FindingCode code) {
    return std::ranges::count(summary.findings, code, &Finding::code) > 0;
  }

  static std::string junit_of(const Summary& summary) {
    std::ostringstream out;
    write_junit(summary, out);
    return out.str();
  }

  test::ModelledRun run{.iterations_in_phase = 50};
};

TEST_F(ModelledVerdict, AFairTestPassesPriorityQueuesAndFailsASharedOne) {
  const Summary good = with_check();
  EXPECT_EQ(good.verdict, Verdict::pass);
  EXPECT_THAT(not_tested_codes(good), IsEmpty());
  // Because of the skew, the busiest receiver gets four thirds of the 35% load.
  EXPECT_THAT(good.scope.load, Contains(HasSubstr("etl loaded its busiest link to 47% alone")));
  run.ring_share_in_burst = 0.5;
  EXPECT_EQ(with_check().verdict, Verdict::fail);
}

TEST_F(ModelledVerdict, TheTextEndsWithTheChecksTheCauseOfAFailureAndTheAdvice) {
  run.ring_share_in_burst = 0.5;
  const std::string text = summary_to_text(with_check());
  const std::size_t verdict = text.find("\nVerdict: ");
  ASSERT_NE(verdict, std::string::npos);
  EXPECT_THAT(text.substr(verdict),
              StartsWith("\nVerdict: fail. Likely cause: training (RoCE) and etl (TCP) share a "
                         "queue on h1, h2, h3.\n"));
  EXPECT_LT(text.find("\nChecks\n"), verdict);
  EXPECT_THAT(text.substr(verdict), HasSubstr("What to do\n  - shared_queue on h1, h2, h3: map"));
}

TEST_F(ModelledVerdict, AFindingIsNotTheCauseOfAFailureInAnotherWorkloadOrPhase) {
  run.ring_share_in_burst = 0.5;
  for (const char* check : {"training.alone.time_us.mean <= 1", "etl.together.time_us.mean <= 1"}) {
    const Summary summary = with_check(check);
    EXPECT_EQ(summary.verdict, Verdict::fail) << check;
    EXPECT_TRUE(has_finding(summary, FindingCode::shared_queue)) << check;
    EXPECT_FALSE(summary.likely_cause) << check;
  }
}

TEST_F(ModelledVerdict, DetailsAppearOnlyInTheVerboseText) {
  run.ring_share_in_burst = 0.5;
  const Summary summary = with_check();
  for (const char* detail : {"Headroom alone", "Missing evidence"}) {
    EXPECT_THAT(summary_to_text(summary), Not(HasSubstr(detail)));
    EXPECT_THAT(summary_to_text(summary, true), HasSubstr(detail));
  }
  EXPECT_THAT(summary_to_text(summary), HasSubstr("Load: "));
}

TEST_F(ModelledVerdict, TheTextExplainsTooFewSamplesForP99OnlyIfACheckUsesIt) {
  EXPECT_THAT(summary_to_text(with_check(), true), Not(HasSubstr("- p99")));
  EXPECT_THAT(summary_to_text(with_check("training.slowdown.p99 <= 1.25")), HasSubstr("- p99"));
}

TEST_F(ModelledVerdict, ShortBurstsThatHideFromTheMeanAndThePercentilesAreFound) {
  run.iterations_in_phase = 1000;
  run.load = 0.04;
  run.bursts_in_phase = 1;
  run.ring_share_in_burst = 0.1;
  const Summary summary = with_check();
  const Metrics& metrics = summary.workloads[0].metrics;
  EXPECT_NEAR(metrics.at("slowdown.mean").value.value_or(0), 1.056, 0.02);
  EXPECT_NEAR(metrics.at("slowdown.p99").value.value_or(0), 1, 0.03);
  const Metric& in_burst = metrics.at("slowdown.in_burst");
  EXPECT_NEAR(in_burst.value.value_or(0), 10, 1.5);
  EXPECT_GT(in_burst.interval.value_or(Interval{}).low, 5);
  EXPECT_EQ(summary.verdict, Verdict::fail);
  ASSERT_TRUE(has_finding(summary, FindingCode::shared_queue));
  EXPECT_THAT(summary.findings[0].evidence, HasSubstr("as long during bursts beside etl"));
  EXPECT_THAT(summary_to_text(summary).substr(0, 200), HasSubstr("during"));
}

TEST_F(ModelledVerdict, AComparisonSeesHarmThatShowsOnlyDuringBursts) {
  run.iterations_in_phase = 1000;
  run.load = 0.004;
  run.bursts_in_phase = 1;
  run.noise = 0.002;
  const Summary before = run.summarize();
  run.ring_share_in_burst = 0.3;
  const Comparison comparison = compare(before, run.summarize(), kDefaultMargin);
  EXPECT_EQ(comparison.verdict, Change::worse);
  EXPECT_THAT(comparison.reasons.at(0), HasSubstr("slowdown during bursts"));
}

TEST_F(ModelledVerdict, ALoadThatWasNotDeliveredPassesNothingThatDependsOnIt) {
  run.ring_share_in_burst = 0.5;
  run.shuffle_speed = 0.1;
  run.shuffle_cores_show_it = false;
  for (const char* check : {"training.slowdown.in_burst <= 1.25", "training.slowdown.mean <= 1.25",
                            "training.together.ceiling_share >= 0.8"}) {
    const Summary summary = with_check(check);
    EXPECT_EQ(summary.verdict, Verdict::inconclusive) << check;
    EXPECT_THAT(summary.checks[0].judgement.reason, HasSubstr("etl alone delivered only 29%"));
    EXPECT_THAT(not_tested_codes(summary), Contains("weak_load"));
  }
  EXPECT_EQ(with_check("training.alone.ceiling_share >= 0.8").verdict, Verdict::pass);
  EXPECT_EQ(with_check("training.slowdown.mean <= 1.02").verdict, Verdict::fail);
}

TEST_F(ModelledVerdict, EightyPercentOfTheLoadIsEnough) {
  run.shuffle_cores_show_it = false;
  run.shuffle_speed = 0.81 * run.load;
  EXPECT_EQ(with_check().verdict, Verdict::pass);
  run.shuffle_speed = 0.79 * run.load;
  EXPECT_EQ(with_check().verdict, Verdict::inconclusive);
}

TEST_F(ModelledVerdict, ACoreThatIsFullOnlyDuringBurstsStillWeakensThem) {
  run.ring_share_in_burst = 0.5;
  run.load = 0.04;
  run.shuffle_speed = 0.12;  // The whole load is delivered, with the core busy a third of the time.
  const Summary summary = with_check();
  EXPECT_EQ(summary.verdict, Verdict::inconclusive);
  EXPECT_THAT(summary.checks[0].judgement.reason, HasSubstr("busy during the bursts"));
}

TEST_F(ModelledVerdict, ARingThatItsHostsLimitCannotShowASlowdown) {
  run.ring_share_in_burst = 0.5;
  run.ring_speed = 0.4;
  const Summary summary = with_check();
  EXPECT_NEAR(summary.checks[0].metric.value.value_or(0), 1, 0.03);
  EXPECT_EQ(summary.verdict, Verdict::inconclusive);
  EXPECT_THAT(summary.checks[0].judgement.reason,
              HasSubstr("training alone was limited by its hosts"));
}

TEST_F(ModelledVerdict, SleepBetweenPollsPreventsAPassOnlyIfItCouldBeMostOfASample) {
  run.nap = 50ms;  // An iteration takes 200 ms.
  EXPECT_EQ(with_check().verdict, Verdict::pass);
  run.nap = 150ms;
  EXPECT_EQ(with_check().verdict, Verdict::inconclusive);
  run.ring_share_in_burst = 0.5;
  EXPECT_EQ(with_check().verdict, Verdict::fail);
}

TEST_F(ModelledVerdict, ARateWellAboveTheCeilingIsInconclusiveInEveryOutput) {
  run.link_speed = run.ring_speed = 2;
  for (const Summary& summary :
       {run.summarize(), with_check("training.alone.ceiling_share > 0.9")}) {
    EXPECT_EQ(summary.verdict, Verdict::inconclusive);
    EXPECT_THAT(summary_to_text(summary), HasSubstr("reports too low a speed"));
    EXPECT_THAT(junit_of(summary), Not(HasSubstr(R"(errors="0")")));
  }
  SweepReport sweep{{.plan = run.plan()}};
  sweep.read_cell(run.summarize());
  EXPECT_EQ(sweep.verdict, Verdict::inconclusive);
}

TEST_F(ModelledVerdict, APassSaysThatTheLoadWasLight) {
  run.load = 0.04;
  run.skew = 1;
  run.ring_share_in_burst = 0.5;
  const Summary summary = with_check("training.slowdown.mean <= 1.15");
  EXPECT_EQ(summary.verdict, Verdict::pass);
  EXPECT_THAT(not_tested_codes(summary), ElementsAre("light_load", "switch_queues"));
  for (const std::string& output :
       {summary_to_text(summary), summary_to_json(summary), junit_of(summary)}) {
    EXPECT_THAT(output, HasSubstr("etl filled only 4"));
  }
}

TEST_F(ModelledVerdict, APassSaysThatNoLinkWasSharedAndThatNicsWereIdle) {
  run.shuffle_nic = "eth1";
  run.nics = 8;
  const Summary summary = with_check();
  EXPECT_EQ(summary.verdict, Verdict::pass);
  EXPECT_THAT(not_tested_codes(summary),
              ElementsAre("no_shared_link", "switch_queues", "unused_nics"));
  EXPECT_THAT(summary.scope.not_tested.back().text,
              HasSubstr("2 of 8 NICs were used on h1, h2, h3"));
}

TEST_F(ModelledVerdict, ACheckOnCountersSaysThatNoSwitchWasRead) {
  EXPECT_THAT(not_tested_codes(with_check("etl.together.counters.resent_share == 0")),
              ElementsAre("switch_counters"));
}

TEST_F(ModelledVerdict, AShuffleThatNeverLeavesItsNicsTestsNoSwitchQueue) {
  run.ring_share_in_burst = 0.9999;
  EXPECT_THAT(not_tested_codes(with_check()), ElementsAre("switch_queues"));
}

TEST_F(ModelledVerdict, ABudgetIsNeverBasedOnALoadThatWasNotDelivered) {
  run.shuffle_speed = 0.1;
  run.shuffle_cores_show_it = false;
  for (const char* check : {"training.slowdown.mean <= 1.25", "training.wrong == 0"}) {
    const BudgetTrial trial = read_trial(with_check(check), 1);
    EXPECT_EQ(trial.outcome(), BudgetSearch::Outcome::does_not_hold) << check;
    EXPECT_THAT(trial.reason, HasSubstr("delivered only"));
  }
}

TEST_F(ModelledVerdict, TheForecastNamesEachCheckThatCanNeverBeDecided) {
  const auto warnings = [&](const std::string& check) {
    run.checks = {check};
    return warnings_about(run.plan());
  };
  run.link = {20e6};
  EXPECT_THAT(warnings("training.slowdown.in_burst <= 1.25"), IsEmpty());
  EXPECT_THAT(warnings("training.alone.time_us.p99 <= 1e9"), IsEmpty());
  EXPECT_THAT(warnings("training.slowdown.p99 <= 1.25"),
              ElementsAre(AllOf(HasSubstr("never be decided"), HasSubstr("needs 1000 samples"))));
  EXPECT_THAT(warnings("training.slowdown.mean == 1"), ElementsAre(HasSubstr("never equals")));
  run.timing.rounds = 1;
  EXPECT_THAT(warnings("training.slowdown.mean <= 2"), ElementsAre(HasSubstr("plan.rounds to 3")));
  EXPECT_THAT(warnings("training.alone.time_us.p99 <= 1e9"),
              ElementsAre(HasSubstr("needs 100 samples")));
}

TEST_F(ModelledVerdict, TheForecastSaysWhyAPassWouldProveLittle) {
  run.load = 0.04;
  run.skew = 1;
  EXPECT_THAT(warnings_about(run.plan()),
              ElementsAre(HasSubstr("light load: 4"), HasSubstr("--set etl.threads=12"),
                          HasSubstr("only in the sending NICs")));
}

}  // namespace
}  // namespace crosstalk::analysis
