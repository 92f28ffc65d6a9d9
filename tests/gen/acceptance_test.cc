#include <gmock/gmock.h>

#include <algorithm>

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
      EXPECT_EQ(plan_of(bench, step, 1).hosts.size(), 2 * step.groups.size());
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
    analysis::Summary summary{{.plan = plan_of(bench, steps_of(bench, Part::pairs).front(), 1)}};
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

TEST(AcceptanceBlame, ARetestRulesOutChanceButNotDamage) {
  const Result passed{{.verdict = Verdict::pass}};
  const auto failed_for = [](analysis::FindingCode cause) {
    return Result{{.verdict = Verdict::fail}, {}, cause};
  };
  const Result lucky = after_retest(failed_for(analysis::FindingCode::slow_link), passed);
  EXPECT_EQ(lucky.outcome.verdict, Verdict::pass);
  EXPECT_THAT(lucky.outcome.note, HasSubstr("only when retested"));
  EXPECT_EQ(after_retest(failed_for(analysis::FindingCode::wrong_sum), passed).outcome.verdict,
            Verdict::fail);
}

}  // namespace
}  // namespace crosstalk::accept
