#include <gmock/gmock.h>

#include "analysis/verdict/summary.h"
#include "core/model/ceiling.h"
#include "support/plans.h"

namespace crosstalk::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A shuffle from h1 to h2, with two threads, on 400 Gb/s ports for one second.
class Headroom : public testing::Test {
 protected:
  Headroom() {
    plan.timing = {.rounds = 1, .phase = 1s};
    plan.checks = {"etl.alone.goodput_Gbps >= 390"};
    workload().threads = 2;
    for (Rank& rank : workload().ranks) {
      rank.port = Port{.mtu = 9000, .link_rate = BitRate{400e9}, .pcie_rate = BitRate{504e9}};
      rank.sends = rank.host == 0;
      rank.receives = !rank.sends;
      results.push_back({.rank = rank.host,
                         .counters = {.drained = 1},
                         .threads = {{2, false, 300ms}, {3, false, 400ms}}});
    }
    results[0].counters = {.samples = 2,
                           .total_ns = 1'000'000'000,
                           .late_ns = 6000,
                           .late_max_ns = 5000,
                           .drained = 1};
    results[0].samples = {{.duration = 500ms}, {.index = 1, .duration = 500ms}};
  }

  WorkloadPlan& workload() { return plan.workloads[0]; }

  Summary summary_at(double gigabits) {
    workload().ceiling = ceiling_of(workload());
    results[1].counters.bytes_measured = static_cast<std::int64_t>(gigabits * 1e9 / 8);
    Summarizer summarizer({.plan = plan, .state = RunState::complete});
    summarizer.add({.phase = {0, {0}}, .results = results});
    return summarizer.summary();
  }

  void expect_limit(double gigabits, const std::string& host, const std::string& cause) {
    const Summary summary = summary_at(gigabits);
    ASSERT_EQ(summary.findings.size(), 1U);
    EXPECT_EQ(summary.findings[0].code, FindingCode::generator_limited);
    EXPECT_THAT(summary.findings[0].where, ElementsAre(host));
    EXPECT_EQ(summary.verdict, Verdict::inconclusive);
    EXPECT_THAT(summary.checks[0].judgement.reason, HasSubstr(cause));
  }

  Plan plan = test::plan_of({test::workload_of("etl", ShuffleSpec{.burst = kGiB}, 2)});
  std::vector<RankResult> results;
};

TEST_F(Headroom, AMissWithIdleCoresFailsTheFabric) {
  const Summary summary = summary_at(200);
  EXPECT_TRUE(summary.findings.empty());
  EXPECT_EQ(summary.verdict, Verdict::fail);
  EXPECT_EQ(summary.workloads[0].metrics.at("alone.cpu_busy").value, 0.4);
  EXPECT_EQ(summary.workloads[0].metrics.at("alone.late_us.mean").value, 3);
  EXPECT_EQ(summary.workloads[0].metrics.at("alone.late_us.max").value, 5);
  ASSERT_EQ(summary.workloads[0].cores.size(), 4U);
  const CoreUse& core = summary.workloads[0].cores[2];
  EXPECT_EQ(std::tuple(core.rank, core.cpu, core.alone, core.together),
            std::tuple("h2", 2U, 0.3, std::nullopt));
}

TEST_F(Headroom, OneSaturatedCoreMakesAMissInconclusive) {
  results[1].threads[0].busy = 970ms;
  expect_limit(200, "h2", "core");
  EXPECT_THAT(summary_at(200).findings[0].advice, HasSubstr("--set shuffle.threads=4"));
}

TEST_F(Headroom, AThreadThatWaitsForItsCoreMakesAMissInconclusive) {
  results[0].threads[1].run_queue_wait = 300ms;
  expect_limit(200, "h1", "waiting for a core");
}

TEST_F(Headroom, NoCoreIsBlamedWhileWorkloadsFillTheirSharedLink) {
  results[0].threads[1].run_queue_wait = 300ms;
  results[1].counters.bytes_measured = 195'000'000'000 / 8;
  workload().ceiling = ceiling_of(workload());
  plan.workloads.push_back(workload());
  plan.workloads[1].name = "other";
  const auto findings = [&] {
    std::vector<RankResult> both = results;
    for (RankResult result : results) {
      result.workload = 1;
      both.push_back(result);
    }
    Summarizer summarizer({.plan = plan, .state = RunState::complete});
    summarizer.add({.phase = {0, {0, 1}}, .results = both});
    return summarizer.summary().findings.size();
  };
  EXPECT_EQ(findings(), 0U);
  for (Rank& rank : plan.workloads[1].ranks) {
    rank.port = Port{.cable = "eth1", .mtu = 9000, .link_rate = BitRate{400e9}};
  }
  EXPECT_EQ(findings(), 2U);
}

TEST_F(Headroom, ABusyCoreExcusesOnlyALowRateOnALinkWithRoom) {
  results[1].threads[0].busy = 970ms;
  for (const char* check :
       {"etl.alone.goodput_Gbps <= 100", "etl.alone.count > 5", "etl.alone.cpu_busy < 0.5"}) {
    plan.checks = {check};
    EXPECT_EQ(summary_at(200).verdict, Verdict::fail) << check;
  }
  plan.checks = {"etl.alone.goodput_Gbps >= 100"};
  EXPECT_EQ(summary_at(200).verdict, Verdict::pass);
  plan.checks = {"etl.alone.goodput_Gbps >= 399"};
  EXPECT_EQ(summary_at(390).verdict, Verdict::fail);
}

TEST_F(Headroom, ANarrowSlotIsNamedOnlyWhenItIsFull) {
  workload().ranks[0].port =
      Port{.mtu = 9000, .link_rate = BitRate{400e9}, .pcie_rate = BitRate{252e9}};
  expect_limit(205, "h1", "PCIe");
  EXPECT_EQ(summary_at(120).verdict, Verdict::fail);
}

TEST_F(Headroom, AWideSlotIsNotBlamedForALinkThatIsNearlyFull) {
  plan.checks = {"etl.alone.goodput_Gbps >= 395"};
  EXPECT_EQ(summary_at(385).verdict, Verdict::fail);
}

TEST_F(Headroom, MemoryOnAnotherNodeOrBusyWithSumsIsNamed) {
  results[0].threads[1].remote = true;
  expect_limit(200, "h1", "NUMA");
  results[0].threads[1].remote = false;
  results[1].counters.sum_ns = 400'000'000;
  expect_limit(200, "h2", "memory");
}

}  // namespace
}  // namespace crosstalk::analysis
