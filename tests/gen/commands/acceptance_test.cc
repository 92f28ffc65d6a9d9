#include <gmock/gmock.h>

#include <algorithm>

#include "analysis/report/export/acceptance_json.h"
#include "gen/commands/accept/coverage.h"
#include "gen/commands/accept/faults.h"
#include "gen/commands/accept/run_plan.h"
#include "support/plans.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::TestKind;
using analysis::Verdict;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

AcceptOptions default_options() {
  return {.stages = {Stage::interference},
          .roce_dscp = 26,
          .tcp_dscp = 8,
          .profile = read_profile("", "", false, "", {})};
}

// The hosts are named h1, h2 and so on. Each has one port for each rail: eth0, eth1 and so on.
AcceptSetup setup_with(std::size_t hosts, std::size_t rails = 1,
                       AcceptOptions options = default_options(),
                       const std::optional<Qos>& qos = {}) {
  std::vector<analysis::NamedHostInfo> host_infos;
  for (std::size_t host = 1; host <= hosts; ++host) {
    options.host_list.hosts.push_back({fmt::format("h{}", host)});
    host_infos.push_back({options.host_list.hosts.back().name});
    for (std::size_t rail = 0; rail < rails; ++rail) {
      const std::string name = fmt::format("eth{}", rail);
      host_infos.back().host_info.ports.push_back(
          {name, Port{.name = name, .cable = name, .qos = qos, .link_rate = BitRate{400e9}}});
    }
  }
  analysis::PreflightData inspection{.hosts = host_infos,
                                     .plan = {.hosts = options.host_list.hosts}};
  for (Host& host : inspection.plan.hosts) {
    host.nics = 8;
  }
  return make_setup(std::move(options), inspection);
}

TEST(AcceptanceSetup, SocketDirectsCableIsTestedThroughItsFirstDevice) {
  AcceptOptions options = default_options();
  options.host_list.hosts = {{"h1"}, {"h2"}};
  analysis::PreflightData inspection{.plan = {.hosts = options.host_list.hosts}};
  for (const Host& host : options.host_list.hosts) {
    inspection.hosts.push_back({host.name});
    inspection.machines.push_back(host.name);
    for (const auto& [name, address] :
         {std::pair{"eth0", "0000:1a:00.0"}, {"eth1", "0000:9a:00.0"}}) {
      inspection.hosts.back().host_info.ports.push_back({name, Port{.name = name,
                                                                    .cable = "eth0",
                                                                    .link_rate = BitRate{400e9},
                                                                    .pci_address = address}});
    }
  }
  const AcceptSetup setup = make_setup(std::move(options), inspection);
  ASSERT_EQ(setup.nics.size(), 2);
  EXPECT_EQ(setup.nics[0].device, "eth0");
  EXPECT_EQ(setup.nics[1].device, "eth0");
}

TEST(AcceptanceSchedule, EveryPairMeetsOnceInAsManyRoundsAsHosts) {
  for (std::size_t count = 2; count <= 65; ++count) {
    const auto rounds = round_robin(count, count);
    std::set<NicGroup> pairs_seen;
    for (const std::vector<NicGroup>& pairs : rounds) {
      std::set<std::size_t> busy;
      for (const NicGroup& pair : pairs) {
        ASSERT_TRUE(pairs_seen.insert(pair).second && busy.insert(pair[0]).second &&
                    busy.insert(pair[1]).second);
      }
    }
    EXPECT_EQ(pairs_seen.size(), count * (count - 1) / 2);
    EXPECT_LE(rounds.size(), count);
  }
}

TEST(AcceptanceSchedule, PairsUseOneNicPerHostAndEveryNicJoinsABisectionAndReceivesAnIncast) {
  for (const std::size_t hosts : {3, 4, 9, 17}) {
    const AcceptSetup setup = setup_with(hosts, 2);
    for (const TestRun& run : runs_of(setup, Stage::pairs, {})) {
      EXPECT_EQ(plan_of(setup, run).hosts.size(), 2 * run.groups.size());
    }
    std::set<std::size_t> in_bisection;
    for (const TestRun& run : runs_of(setup, Stage::bisection, {})) {
      EXPECT_EQ(run.groups.size(), 4 * (hosts / 2));
      for (const NicGroup& pair : run.groups) {
        in_bisection.insert(pair.begin(), pair.end());
      }
    }
    std::set<std::size_t> receivers;
    for (const TestRun& run : runs_of(setup, Stage::incast, {})) {
      for (const NicGroup& group : run.groups) {
        EXPECT_THAT(group.size(), testing::AllOf(testing::Ge(3), testing::Le(8)));
        receivers.insert(group.front());
      }
    }
    EXPECT_EQ(in_bisection.size(), 2 * hosts);
    EXPECT_EQ(receivers.size(), 2 * hosts);
  }
}

TEST(AcceptanceClasses, AreReadFromDcbSettingsOnlyWhenUnambiguous) {
  AcceptOptions unset = default_options();
  unset.roce_dscp = unset.tcp_dscp = std::nullopt;
  Qos qos{1 << 3, std::string(64, '-')};
  qos.priorities[24] = '3';
  const AcceptSetup setup = setup_with(2, 1, unset, qos);
  EXPECT_EQ(std::pair(setup.roce_dscp, setup.tcp_dscp), std::pair(Dscp{24}, Dscp{0}));
  qos.priorities[25] = '3';
  EXPECT_THAT(test::error_of([&] { setup_with(2, 1, unset, qos); }), HasSubstr("several lossless"));
  EXPECT_THAT(test::error_of([&] { setup_with(2, 1, unset); }), HasSubstr("--roce-dscp"));
}

// The findings of a pairs stage in which exactly the pairs that `fails` selects have failed.
std::vector<Finding> findings_if(AcceptSetup& setup,
                                 const std::function<bool(const NicGroup&)>& fails) {
  std::vector<GroupResult> results;
  for (const TestRun& run : runs_of(setup, Stage::pairs, {})) {
    for (const NicGroup& pair :
         run.test == TestKind::bandwidth ? run.groups : std::vector<NicGroup>{}) {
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
      AcceptOptions options = default_options();
      options.quick = quick;
      options.cables = scenario::read_cable_list(
          "", "Switch;Port;Host;NIC\r\n\r\n\"leaf;2\";swp7;H2.example.net;eth1\r\n",
          std::array{Host{"h1"}, Host{"h2"}});
      AcceptSetup setup = setup_with(hosts, 2, options);
      const std::size_t bad = hosts + 1;
      auto findings = findings_if(
          setup, [&](const NicGroup& pair) { return std::ranges::count(pair, bad) > 0; });
      ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h2/eth1"))));
      append_switch_ports(setup, findings);
      EXPECT_THAT(findings[0].advice, HasSubstr("h2/eth1 is on leaf;2 port swp7"));
      EXPECT_EQ(setup.rails()[1].size(), hosts - 1);
    }
  }
}

TEST(AcceptanceBlame, OnePairThatFailsPointsAtThePathBetween) {
  AcceptSetup setup = setup_with(5);
  const auto findings =
      findings_if(setup, [](const NicGroup& pair) { return pair == NicGroup{0, 3}; });
  ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h1", "h4"))));
  EXPECT_THAT(findings[0].advice, HasSubstr("between their switches"));
  EXPECT_EQ(setup.rails()[0].size(), 5);
}

TEST(AcceptanceBlame, WhenEveryPairFailsNoNicIsSingledOut) {
  AcceptSetup setup = setup_with(4);
  EXPECT_THAT(findings_if(setup, [](const NicGroup&) { return true; }),
              ElementsAre(Field(&Finding::where, ElementsAre("h1", "h2", "h3", "h4"))));
  EXPECT_EQ(setup.rails()[0].size(), 4);
}

TEST(AcceptanceBlame, OneFlapOrUncorrectableBlockFailsALink) {
  for (const CounterKind counter_kind :
       {CounterKind::link_flaps, CounterKind::fec_uncorrectable, CounterKind::fec_corrected}) {
    AcceptSetup setup = setup_with(2);
    setup.nics[1].counted_port = {true, "leaf1", "swp2"};
    const std::vector<analysis::PortRow> ports{
        {"", {true, "leaf1", "swp2"}, "h2", kWholePort, {{counter_kind, {1}}}},
        {"", {true, "leaf1", "swp9"}, "storage4", kWholePort, {{counter_kind, {1}}}}};
    LinkErrors errors;
    errors.add(ports, "run", setup);
    const auto findings = errors.take_findings(setup);
    EXPECT_EQ(findings.size(), counter_kind == CounterKind::fec_corrected ? 0 : 1);
    EXPECT_EQ(setup.nics[1].excluded, counter_kind != CounterKind::fec_corrected);
  }
}

TEST(AcceptanceRetest, NeverErasesTheFirstTry) {
  using analysis::FindingCode;
  const GroupResult passed{{.value = 0.98, .verdict = Verdict::pass, .run = "again"}};
  const auto first_try = [](Verdict verdict, FindingCode cause) {
    return GroupResult{{.value = 0.21, .verdict = verdict, .run = "first"}, {}, cause};
  };
  const analysis::TestResult mixed =
      after_retest(first_try(Verdict::fail, FindingCode::slow_link), passed).outcome;
  EXPECT_EQ(std::pair(mixed.verdict, mixed.value),
            std::pair(Verdict::inconclusive, std::optional(0.21)));
  EXPECT_THAT(mixed.note, HasSubstr("the second try, again, gave 98% and passed"));
  EXPECT_THAT(mixed.tries, ElementsAre(Field(&analysis::TestTry::value, 0.21),
                                       Field(&analysis::TestTry::value, 0.98)));
  EXPECT_EQ(after_retest(first_try(Verdict::fail, FindingCode::wrong_sum), passed).outcome.verdict,
            Verdict::fail);
  const analysis::TestResult decided =
      after_retest(first_try(Verdict::inconclusive, {}), passed).outcome;
  EXPECT_EQ(decided.verdict, Verdict::pass);
  EXPECT_THAT(decided.note, HasSubstr("the first try, first, gave 21%"));
}

// Simulates a run in which every rank finished `samples` iterations at `share` of its ceiling.
analysis::Summary summary_of(const AcceptSetup& setup, const TestRun& run, double share,
                             std::int64_t samples = 1, Nanos run_queue_wait = 0s) {
  Plan plan = plan_of(setup, run);
  analysis::PhaseRecord record{{.workloads = all_workloads(plan)}};
  for (const std::uint32_t index : all_workloads(plan)) {
    WorkloadPlan& workload = plan.workloads[index];
    workload.ceiling = BitRate{400e9};
    const Nanos time = from_seconds(seconds_for(run.size, {share * 400e9}));
    for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
      record.results.push_back({index,
                                rank,
                                {.samples = samples,
                                 .total_ns = samples * time.count(),
                                 .bytes_received = samples * static_cast<std::int64_t>(run.size),
                                 .verified = 1,
                                 .drained = 1},
                                std::vector<Sample>(samples, {.duration = time})});
      record.results.back().threads = {{.run_queue_wait = run_queue_wait}};
    }
  }
  analysis::Summarizer summarizer({.plan = plan, .state = analysis::RunState::complete});
  summarizer.add(record);
  return summarizer.summary();
}

TEST(AcceptanceVerdict, PassOrFailNeedsARateThatWasMeasuredAndIsPossible) {
  const AcceptSetup setup = setup_with(2);
  const TestRun run = runs_of(setup, Stage::pairs, {}).front();
  const auto verdict = [&](double share, std::int64_t samples = 1) {
    return judge_run(setup, run, summary_of(setup, run, share, samples), {}).at(0).outcome.verdict;
  };
  EXPECT_EQ(verdict(0.95), Verdict::pass);
  EXPECT_EQ(verdict(0.5), Verdict::fail);
  EXPECT_EQ(verdict(2), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.95, 0), Verdict::inconclusive);
}

TEST(AcceptanceVerdict, AMissIsInconclusiveOnlyIfWaitingForCoresCanExplainAllOfIt) {
  const AcceptSetup setup = setup_with(2);
  const TestRun run = runs_of(setup, Stage::pairs, {}).front();
  // Both threads wait for a tenth of the 5 s phase.
  const auto verdict = [&](double share) {
    return judge_run(setup, run, summary_of(setup, run, share, 1, 500ms), {}).at(0).outcome.verdict;
  };
  EXPECT_EQ(verdict(0.8), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.5), Verdict::fail);
}

TEST(AcceptanceVerdict, AFailureBeginsWithItsCauseAndWhatToDo) {
  const analysis::Acceptance acceptance{
      .stages = {{"pairs", Verdict::fail}, {"incast", Verdict::inconclusive, "a host was busy"}},
      .findings = {{analysis::FindingCode::slow_link, {"h2"}, "it was slow", "replace the cable"}}};
  EXPECT_THAT(
      analysis::reasons_of(acceptance),
      ElementsAre(testing::MatchesRegex("Cause: .* h2\\."), "What to do: replace the cable.",
                  "The incast stage was inconclusive: a host was busy.",
                  "Stages that failed: pairs."));
}

TEST(AcceptanceVerdict, StatesItsScope) {
  const AcceptSetup setup = setup_with(2);
  const TestRun run = runs_of(setup, Stage::pairs, {}).front();
  Coverage coverage(setup);
  coverage.add(run, summary_of(setup, run, 0.95));
  analysis::Acceptance acceptance{
      .stages = {{"pairs", Verdict::pass, "", {{.nics = {"h1", "h2"}}}}}};
  acceptance.scope = coverage.scope(acceptance.stages);
  EXPECT_THAT(
      analysis::acceptance_from_json(acceptance_to_json(acceptance), "").scope.sentences(),
      ElementsAre(HasSubstr("2 of 2 NICs carried load"), HasSubstr("The links between switches"),
                  HasSubstr("did not run: doctor, links, bisection, incast, sweep, interference"),
                  HasSubstr("1 of 8 NICs was used on h1, h2"),
                  HasSubstr("CRC and FEC errors on the links of h1, h2")));
}

}  // namespace
}  // namespace crosstalk::accept
