#include <gmock/gmock.h>

#include <algorithm>

#include "gen/accept/coverage.h"
#include "gen/accept/faults.h"
#include "support/plans.h"

namespace crosstalk::accept {
namespace {

using analysis::Exam;
using analysis::Finding;
using analysis::Verdict;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

Orders usual_orders() {
  return {.parts = {Part::interference},
          .roce_dscp = 26,
          .tcp_dscp = 8,
          .profile = read_profile("", "", false, "")};
}

// Hosts h1, h2, ... with ports eth0, eth1, ...
Bench bench_with(std::size_t hosts, std::size_t rails = 1, Orders orders = usual_orders(),
                 const std::optional<Qos>& qos = {}) {
  std::vector<analysis::ExaminedHost> examined;
  for (std::size_t host = 1; host <= hosts; ++host) {
    orders.roster.hosts.push_back({fmt::format("h{}", host)});
    examined.push_back({orders.roster.hosts.back().name});
    for (std::size_t rail = 0; rail < rails; ++rail) {
      const std::string name = fmt::format("eth{}", rail);
      examined.back().examination.ports.push_back(
          {name, Port{.name = name, .cable = name, .qos = qos, .link_rate = BitRate{400e9}}});
    }
  }
  return bench_of(std::move(orders), examined);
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
    const Bench bench = bench_with(hosts, 2);
    for (const Step& step : steps_of(bench, Part::pairs)) {
      EXPECT_EQ(plan_of(bench, step).hosts.size(), 2 * step.groups.size());
    }
    std::set<std::size_t> crossed;
    for (const Step& step : steps_of(bench, Part::bisection)) {
      EXPECT_EQ(step.groups.size(), 2 * (hosts / 2));
      for (const Group& pair : step.groups) {
        crossed.insert(pair.begin(), pair.end());
      }
    }
    std::set<std::size_t> received;
    for (const Step& step : steps_of(bench, Part::incast)) {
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
  Orders unset = usual_orders();
  unset.roce_dscp = unset.tcp_dscp = std::nullopt;
  Qos qos{1 << 3, std::string(64, '-')};
  qos.priorities[24] = '3';
  const Bench bench = bench_with(2, 1, unset, qos);
  EXPECT_EQ(std::pair(bench.roce, bench.tcp), std::pair(Dscp{24}, Dscp{0}));
  qos.priorities[25] = '3';
  EXPECT_THAT(test::error_of([&] { bench_with(2, 1, unset, qos); }), HasSubstr("several lossless"));
  EXPECT_THAT(test::error_of([&] { bench_with(2, 1, unset); }), HasSubstr("--roce-dscp"));
}

std::vector<Finding> findings_if(Bench& bench, const std::function<bool(const Group&)>& fails) {
  std::vector<Result> results;
  for (const Step& step : steps_of(bench, Part::pairs)) {
    for (const Group& pair : step.test == Exam::bandwidth ? step.groups : std::vector<Group>{}) {
      results.push_back({{.nics = {bench.nics[pair[0]].name, bench.nics[pair[1]].name},
                          .verdict = fails(pair) ? Verdict::fail : Verdict::pass},
                         pair,
                         analysis::FindingCode::slow_link});
    }
  }
  return findings_from(results, bench);
}

TEST(AcceptanceBlame, NamesTheNicThatFailsWithEveryPartnerAndItsSwitchPort) {
  for (const bool quick : {false, true}) {
    for (std::size_t hosts = 3; hosts <= 12; ++hosts) {
      Orders orders = usual_orders();
      orders.quick = quick;
      orders.cables = read_cable_list(
          "", "Switch;Port;Host;NIC\r\n\r\n\"leaf;2\";swp7;H2.example.net;eth1\r\n");
      Bench bench = bench_with(hosts, 2, orders);
      const std::size_t bad = hosts + 1;
      auto findings =
          findings_if(bench, [&](const Group& pair) { return std::ranges::count(pair, bad) > 0; });
      ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h2/eth1"))));
      add_switch_ports(bench, findings[0]);
      EXPECT_THAT(findings[0].advice, HasSubstr("h2/eth1 is on leaf;2 port swp7"));
      EXPECT_EQ(bench.rails()[1].size(), hosts - 1);
    }
  }
}

TEST(AcceptanceBlame, OnePairThatFailsPointsAtThePathBetween) {
  Bench bench = bench_with(5);
  const auto findings = findings_if(bench, [](const Group& pair) { return pair == Group{0, 3}; });
  ASSERT_THAT(findings, ElementsAre(Field(&Finding::where, ElementsAre("h1", "h4"))));
  EXPECT_THAT(findings[0].advice, HasSubstr("between their switches"));
  EXPECT_EQ(bench.rails()[0].size(), 5);
}

TEST(AcceptanceBlame, WhenEveryPairFailsNoNicIsNamed) {
  Bench bench = bench_with(4);
  EXPECT_THAT(findings_if(bench, [](const Group&) { return true; }),
              ElementsAre(Field(&Finding::where, testing::IsEmpty())));
}

TEST(AcceptanceBlame, OneFlapOrUncorrectableBlockFailsALink) {
  for (const Meaning meaning :
       {Meaning::link_flaps, Meaning::fec_uncorrectable, Meaning::fec_corrected}) {
    Bench bench = bench_with(2);
    analysis::Summary summary{{.plan = plan_of(bench, steps_of(bench, Part::pairs).front())}};
    summary.ports = {{"", {true, "leaf1", "swp2"}, "h2", kWholePort, {{meaning, {1}}}},
                     {"", {true, "leaf1", "swp9"}, "storage4", kWholePort, {{meaning, {1}}}}};
    LinkErrors errors;
    errors.add(summary, bench);
    const auto findings = errors.take_findings(bench);
    EXPECT_EQ(findings.size(), meaning == Meaning::fec_corrected ? 0 : 1);
    EXPECT_EQ(bench.nics[1].set_aside, meaning != Meaning::fec_corrected);
    EXPECT_EQ(bench.nics[1].switch_port, "leaf1 port swp2");
  }
}

TEST(AcceptanceRetest, NeverErasesTheFirstTry) {
  using analysis::FindingCode;
  const Result passed{{.value = 0.98, .verdict = Verdict::pass, .run = "again"}};
  const auto missed = [](Verdict verdict, FindingCode cause) {
    return Result{{.value = 0.21, .verdict = verdict, .run = "first"}, {}, cause};
  };
  const analysis::Outcome mixed =
      after_retest(missed(Verdict::fail, FindingCode::slow_link), passed).outcome;
  EXPECT_EQ(std::pair(mixed.verdict, mixed.value),
            std::pair(Verdict::inconclusive, std::optional(0.21)));
  EXPECT_THAT(mixed.note, HasSubstr("the second try, again, gave 98% and passed"));
  EXPECT_THAT(mixed.tries,
              ElementsAre(Field(&analysis::Try::value, 0.21), Field(&analysis::Try::value, 0.98)));
  EXPECT_EQ(after_retest(missed(Verdict::fail, FindingCode::wrong_sum), passed).outcome.verdict,
            Verdict::fail);
  const analysis::Outcome decided = after_retest(missed(Verdict::inconclusive, {}), passed).outcome;
  EXPECT_EQ(decided.verdict, Verdict::pass);
  EXPECT_THAT(decided.note, HasSubstr("the first try, first, gave 21%"));
}

// The run of a step in which every rank took `samples` at that share of its ceiling.
analysis::Summary summary_of(const Bench& bench, const Step& step, double share,
                             std::int64_t samples = 1) {
  Plan plan = plan_of(bench, step);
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
  analysis::Summariser summariser({.plan = plan, .state = analysis::RunState::complete});
  summariser.add(record);
  return summariser.summary();
}

TEST(AcceptanceVerdict, NeedsARateThatWasMeasuredAndIsPossible) {
  const Bench bench = bench_with(2);
  const Step step = steps_of(bench, Part::pairs).front();
  const auto verdict = [&](double share, std::int64_t samples = 1) {
    return judge_step(bench, step, summary_of(bench, step, share, samples), {})
        .at(0)
        .outcome.verdict;
  };
  EXPECT_EQ(verdict(0.95), Verdict::pass);
  EXPECT_EQ(verdict(0.5), Verdict::fail);
  EXPECT_EQ(verdict(2), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.95, 0), Verdict::inconclusive);
}

TEST(AcceptanceVerdict, StatesItsScope) {
  const Bench bench = bench_with(2);
  const Step step = steps_of(bench, Part::pairs).front();
  Coverage coverage(4);
  coverage.add(step, summary_of(bench, step, 0.95));
  const analysis::Acceptance acceptance{
      .stages = {{"pairs", Verdict::pass}},
      .scope = coverage.scope(bench, std::array{analysis::Stage{"pairs", Verdict::pass}})};
  EXPECT_THAT(analysis::acceptance_from_json(acceptance_to_json(acceptance), "").scope.sentences(),
              ElementsAre(HasSubstr("2 of 2 NICs carried load"),
                          HasSubstr("did not run: doctor, bisection, incast, sweep, interference"),
                          HasSubstr("1 of 8 NICs was used on h1, h2"), HasSubstr("4 leaves"),
                          HasSubstr("CRC and FEC errors on the links of h1, h2")));
}

}  // namespace
}  // namespace crosstalk::accept
