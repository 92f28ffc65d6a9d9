#include <gmock/gmock.h>

#include <algorithm>

#include "analysis/report/export/acceptance_json.h"
#include "gen/commands/accept/coverage.h"
#include "gen/commands/accept/faults.h"
#include "support/plans.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::TestKind;
using analysis::Verdict;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

AcceptOptions usual_orders() {
  return {.parts = {Stage::interference},
          .roce_dscp = 26,
          .tcp_dscp = 8,
          .profile = read_profile("", "", false, "")};
}

// Hosts h1, h2, ... with ports eth0, eth1, ...
AcceptSetup setup_with(std::size_t hosts, std::size_t rails = 1,
                       AcceptOptions options = usual_orders(), const std::optional<Qos>& qos = {}) {
  std::vector<analysis::NamedHostInfo> examined;
  for (std::size_t host = 1; host <= hosts; ++host) {
    options.host_list.hosts.push_back({fmt::format("h{}", host)});
    examined.push_back({options.host_list.hosts.back().name});
    for (std::size_t rail = 0; rail < rails; ++rail) {
      const std::string name = fmt::format("eth{}", rail);
      examined.back().host_info.ports.push_back(
          {name, Port{.name = name, .cable = name, .qos = qos, .link_rate = BitRate{400e9}}});
    }
  }
  return setup_of(std::move(options), examined);
}

TEST(AcceptanceSteps, EveryPairMeetsOnceInAsManyRoundsAsHosts) {
  for (std::size_t count = 2; count <= 65; ++count) {
    const auto rounds = round_robin(count);
    std::set<Group> met;
    for (const std::vector<Group>& pairs : rounds) {
      std::set<std::size_t> busy;
      for (const Group& pair : pairs) {
        ASSERT_TRUE(met.insert(pair).second && busy.insert(pair[0]).second &&
                    busy.insert(pair[1]).second);
      }
    }
    EXPECT_EQ(met.size(), count * (count - 1) / 2);
    EXPECT_LE(rounds.size(), count);
  }
}

TEST(AcceptanceSteps, EachNicIsTestedAloneOnItsHostAndThenAllTogether) {
  for (const std::size_t hosts : {3, 4, 9, 17}) {
    const AcceptSetup setup = setup_with(hosts, 2);
    for (const TestRun& step : steps_of(setup, Stage::pairs)) {
      EXPECT_EQ(plan_of(setup, step).hosts.size(), 2 * step.groups.size());
    }
    std::set<std::size_t> crossed;
    for (const TestRun& step : steps_of(setup, Stage::bisection)) {
      EXPECT_EQ(step.groups.size(), 2 * (hosts / 2));
      for (const Group& pair : step.groups) {
        crossed.insert(pair.begin(), pair.end());
      }
    }
    std::set<std::size_t> received;
    for (const TestRun& step : steps_of(setup, Stage::incast)) {
      for (const Group& group : step.groups) {
        EXPECT_THAT(group.size(), testing::AllOf(testing::Ge(3), testing::Le(8)));
        received.insert(group.front());
      }
    }
    EXPECT_EQ(crossed.size(), 2 * hosts);
    EXPECT_EQ(received.size(), 2 * hosts);
  }
}

TEST(AcceptanceClasses, ComeFromDcbMapsOrNotAtAll) {
  AcceptOptions unset = usual_orders();
  unset.roce_dscp = unset.tcp_dscp = std::nullopt;
  Qos qos{1 << 3, std::string(64, '-')};
  qos.priorities[24] = '3';
  const AcceptSetup setup = setup_with(2, 1, unset, qos);
  EXPECT_EQ(std::pair(setup.roce, setup.tcp), std::pair(Dscp{24}, Dscp{0}));
  qos.priorities[25] = '3';
  EXPECT_THAT(test::error_of([&] { setup_with(2, 1, unset, qos); }), HasSubstr("several lossless"));
  EXPECT_THAT(test::error_of([&] { setup_with(2, 1, unset); }), HasSubstr("--roce-dscp"));
}

std::vector<Finding> findings_if(AcceptSetup& setup,
                                 const std::function<bool(const Group&)>& fails) {
  std::vector<Result> results;
  for (const TestRun& step : steps_of(setup, Stage::pairs)) {
    for (const Group& pair :
         step.test == TestKind::bandwidth ? step.groups : std::vector<Group>{}) {
      results.push_back({{.nics = {setup.nics[pair[0]].name, setup.nics[pair[1]].name},
                          .verdict = fails(pair) ? Verdict::fail : Verdict::pass},
                         pair,
                         analysis::FindingCode::slow_link});
    }
  }
  return findings_from(results, setup);
}

TEST(AcceptanceBlame, NamesTheNicThatFailsWithEveryPartnerAndItsSwitchPort) {
  for (const bool quick : {false, true}) {
    for (std::size_t hosts = 3; hosts <= 12; ++hosts) {
      AcceptOptions options = usual_orders();
      options.quick = quick;
      options.cables = read_cable_list(
          "", "Switch;Port;Host;NIC\r\n\r\n\"leaf;2\";swp7;H2.example.net;eth1\r\n");
      AcceptSetup setup = setup_with(hosts, 2, options);
      const std::size_t bad = hosts + 1;
      auto findings =
          findings_if(setup, [&](const Group& pair) { return std::ranges::count(pair, bad) > 0; });
      ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h2/eth1"))));
      add_switch_ports(setup, findings[0]);
      EXPECT_THAT(findings[0].advice, HasSubstr("h2/eth1 is on leaf;2 port swp7"));
      EXPECT_EQ(setup.rails()[1].size(), hosts - 1);
    }
  }
}

TEST(AcceptanceBlame, OnePairThatFailsPointsAtThePathBetween) {
  AcceptSetup setup = setup_with(5);
  const auto findings = findings_if(setup, [](const Group& pair) { return pair == Group{0, 3}; });
  ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h1", "h4"))));
  EXPECT_THAT(findings[0].advice, HasSubstr("between their switches"));
  EXPECT_EQ(setup.rails()[0].size(), 5);
}

TEST(AcceptanceBlame, WhenEveryPairFailsNoNicIsNamed) {
  AcceptSetup setup = setup_with(4);
  EXPECT_THAT(findings_if(setup, [](const Group&) { return true; }),
              ElementsAre(Field(&Finding::where, testing::IsEmpty())));
}

TEST(AcceptanceBlame, OneFlapOrUncorrectableBlockFailsALink) {
  for (const CounterKind counter_kind :
       {CounterKind::link_flaps, CounterKind::fec_uncorrectable, CounterKind::fec_corrected}) {
    AcceptSetup setup = setup_with(2);
    analysis::Summary summary{{.plan = plan_of(setup, steps_of(setup, Stage::pairs).front())}};
    summary.ports = {{"", {true, "leaf1", "swp2"}, "h2", kWholePort, {{counter_kind, {1}}}},
                     {"", {true, "leaf1", "swp9"}, "storage4", kWholePort, {{counter_kind, {1}}}}};
    LinkErrors errors;
    errors.add(summary, setup);
    const auto findings = errors.take_findings(setup);
    EXPECT_EQ(findings.size(), counter_kind == CounterKind::fec_corrected ? 0 : 1);
    EXPECT_EQ(setup.nics[1].excluded, counter_kind != CounterKind::fec_corrected);
    EXPECT_EQ(setup.nics[1].switch_port, "leaf1 port swp2");
  }
}

TEST(AcceptanceRetest, NeverErasesTheFirstTry) {
  using analysis::FindingCode;
  const Result passed{{.value = 0.98, .verdict = Verdict::pass, .run = "again"}};
  const auto missed = [](Verdict verdict, FindingCode cause) {
    return Result{{.value = 0.21, .verdict = verdict, .run = "first"}, {}, cause};
  };
  const analysis::TestResult mixed =
      after_retest(missed(Verdict::fail, FindingCode::slow_link), passed).outcome;
  EXPECT_EQ(std::pair(mixed.verdict, mixed.value),
            std::pair(Verdict::inconclusive, std::optional(0.21)));
  EXPECT_THAT(mixed.note, HasSubstr("the second try, again, gave 98% and passed"));
  EXPECT_THAT(mixed.tries,
              ElementsAre(Field(&analysis::Try::value, 0.21), Field(&analysis::Try::value, 0.98)));
  EXPECT_EQ(after_retest(missed(Verdict::fail, FindingCode::wrong_sum), passed).outcome.verdict,
            Verdict::fail);
  const analysis::TestResult decided =
      after_retest(missed(Verdict::inconclusive, {}), passed).outcome;
  EXPECT_EQ(decided.verdict, Verdict::pass);
  EXPECT_THAT(decided.note, HasSubstr("the first try, first, gave 21%"));
}

// The run of a step in which every rank took `samples` at that share of its ceiling.
analysis::Summary summary_of(const AcceptSetup& setup, const TestRun& step, double share,
                             std::int64_t samples = 1) {
  Plan plan = plan_of(setup, step);
  analysis::PhaseRecord record{{.workloads = all_workloads(plan)}};
  for (const std::uint32_t index : all_workloads(plan)) {
    WorkloadPlan& workload = plan.workloads[index];
    workload.ceiling = BitRate{400e9};
    const Nanos time = from_seconds(seconds_for(step.size, {share * 400e9}));
    for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
      record.results.push_back({index,
                                rank,
                                {.samples = samples,
                                 .total_ns = samples * time.count(),
                                 .bytes_received = samples * static_cast<std::int64_t>(step.size),
                                 .verified = 1,
                                 .drained = 1},
                                std::vector<Sample>(samples, {.duration = time})});
    }
  }
  for (Host& host : plan.hosts) {
    host.nics = 8;
  }
  analysis::Summarizer summarizer({.plan = plan, .state = analysis::RunState::complete});
  summarizer.add(record);
  return summarizer.summary();
}

TEST(AcceptanceVerdict, NeedsARateThatWasMeasuredAndIsPossible) {
  const AcceptSetup setup = setup_with(2);
  const TestRun step = steps_of(setup, Stage::pairs).front();
  const auto verdict = [&](double share, std::int64_t samples = 1) {
    return judge_step(setup, step, summary_of(setup, step, share, samples), {})
        .at(0)
        .outcome.verdict;
  };
  EXPECT_EQ(verdict(0.95), Verdict::pass);
  EXPECT_EQ(verdict(0.5), Verdict::fail);
  EXPECT_EQ(verdict(2), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.95, 0), Verdict::inconclusive);
}

TEST(AcceptanceVerdict, StatesItsScope) {
  const AcceptSetup setup = setup_with(2);
  const TestRun step = steps_of(setup, Stage::pairs).front();
  Coverage coverage(4);
  coverage.add(step, summary_of(setup, step, 0.95));
  const analysis::Acceptance acceptance{
      .stages = {{"pairs", Verdict::pass}},
      .scope = coverage.scope(setup, std::array{analysis::StageResult{"pairs", Verdict::pass}})};
  EXPECT_THAT(analysis::acceptance_from_json(acceptance_to_json(acceptance), "").scope.sentences(),
              ElementsAre(HasSubstr("2 of 2 NICs carried load"),
                          HasSubstr("did not run: doctor, bisection, incast, sweep, interference"),
                          HasSubstr("1 of 8 NICs was used on h1, h2"), HasSubstr("4 leaves"),
                          HasSubstr("CRC and FEC errors on the links of h1, h2")));
}

}  // namespace
}  // namespace crosstalk::accept
