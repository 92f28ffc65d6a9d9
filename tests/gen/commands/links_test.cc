// The links and bisection stages on simulated fabrics. tests/campaign/links_test.cc has the
// statistics; these are the cases that each show one rule.

#include <gmock/gmock.h>

#include "gen/commands/accept/fabric/make_fabric.h"
#include "gen/commands/accept/flows/flow_tests.h"
#include "gen/commands/accept/forecast.h"
#include "gen/commands/accept/links/links_stage.h"
#include "support/plans.h"
#include "support/simulated_fabric.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;
using analysis::NotTested;
using analysis::Verdict;
using test::FabricShape;
using test::options_for;
using test::SimulatedFabric;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

template <typename... Names>
auto is_finding(FindingCode code, Names... names) {
  return AllOf(Field(&Finding::code, code), Field(&Finding::where, UnorderedElementsAre(names...)));
}

LinksOutcome outcome_on(const FabricShape& shape, std::map<std::string, test::LinkFault> faults,
                        const std::string& profile = "", const std::string& cabling = "") {
  SimulatedFabric fabric(shape);
  fabric.faults = std::move(faults);
  AcceptOptions options = options_for(shape, profile);
  if (!cabling.empty()) {
    options.cables = scenario::read_cable_list("", cabling, options.host_list.hosts);
  }
  return test_links(fabric.discover(std::move(options)), fabric);
}

TEST(Links, TheNumberOfRunsDependsOnPortsAndNotOnHosts) {
  for (const std::size_t hosts : {12, 48, 192}) {
    for (const auto& [spines, runs] : {std::pair{2UL, 2UL}, {4UL, 2UL}, {16UL, 5UL}}) {
      const FabricShape shape{
          .hosts = hosts, .nics_per_leaf = 4, .spines = spines, .has_counters = false};
      SimulatedFabric fabric(shape);
      EXPECT_EQ(forecast_of(fabric.discover(options_for(shape))).stages.at(2).runs, runs);
    }
  }
}

TEST(Links, ASlowUplinkIsNamedWithItsDirectionAndBothTries) {
  const LinksOutcome outcome = outcome_on({}, {{"leaf1/spine2", {.up = false, .speed = 0.7}}});
  ASSERT_THAT(outcome.findings, ElementsAre(is_finding(FindingCode::slow_link, "leaf1/spine2")));
  EXPECT_THAT(outcome.findings[0].evidence,
              AllOf(HasSubstr("from spine2 to leaf1"), HasSubstr("retest on the same path")));
  EXPECT_EQ(outcome.note, "8 of 8 host links and 16 of 16 uplinks tested");
  for (const analysis::TestResult& result : outcome.results) {
    EXPECT_TRUE(result.verdict == Verdict::pass || result.tries.size() == 2);
  }
}

TEST(Links, BetweenTwoLeavesBothLinksOfTheSpineAreNamed) {
  EXPECT_THAT(outcome_on({.hosts = 4}, {{"leaf1/spine2", {.loss = 0.01}}}).findings,
              ElementsAre(is_finding(FindingCode::loss, "leaf1/spine2", "leaf2/spine2")));
}

// Nine hosts leave one alone on the third leaf. If its link is slow, every trial of that leaf's
// uplinks misses, which is more than can be retested one at a time. Retests in one run must neither
// share that link nor send acknowledgements over it.
TEST(Links, AGoodUplinkIsNotBlamedForTheOnlyNicOfItsLeaf) {
  for (const double uplink_rate : {200e9, 400e9}) {
    const FabricShape shape{
        .hosts = 9, .nics_per_leaf = 4, .spines = 32, .uplink_rate = uplink_rate};
    for (const std::string& nic : SimulatedFabric(shape).host_links()) {
      for (const test::LinkFault fault : {test::LinkFault{.up = false, .speed = 0.6},
                                          {.down = false, .speed = 0.6},
                                          {.down = false, .speed = 0.1}}) {
        EXPECT_THAT(outcome_on(shape, {{nic, fault}}).findings,
                    AllOf(Not(IsEmpty()), Each(Field(&Finding::where, Contains(nic)))))
            << nic << " at " << fault.speed << " below uplinks of " << uplink_rate;
      }
    }
  }
}

TEST(Links, AMissThatDoesNotLastIsAFinding) {
  const LinksOutcome outcome =
      outcome_on({}, {{"leaf3/spine1", {.down = false, .speed = 0.5, .lasts_for = 1}}});
  EXPECT_EQ(outcome.verdict, Verdict::fail);
  EXPECT_THAT(outcome.findings,
              Contains(AllOf(Field(&Finding::code, FindingCode::intermittent_link),
                             Field(&Finding::where, Contains("leaf3/spine1")))));
}

TEST(Links, IfEveryLinkIsSlowThatIsOneFinding) {
  std::map<std::string, test::LinkFault> faults;
  for (const std::string& link : SimulatedFabric({.hosts = 32, .nics_per_leaf = 8}).host_links()) {
    faults[link] = {.speed = 0.5};
  }
  EXPECT_THAT(outcome_on({.hosts = 32, .nics_per_leaf = 8}, faults).findings,
              ElementsAre(Field(&Finding::advice, HasSubstr("what they all share"))));
}

TEST(Links, AMissingUplinkIsFoundByItsPeersOrByAnyList) {
  const std::map<std::string, test::LinkFault> down{{"leaf1/spine2", {.speed = 0}}};
  const FabricShape blind{.hosts = 4, .spines = 2, .has_counters = false};
  EXPECT_THAT(outcome_on({.has_counters = false}, down).findings,
              ElementsAre(is_finding(FindingCode::missing_link, "10.100.0.0/10.200.0.1")));
  EXPECT_THAT(outcome_on({.hosts = 4}, down).findings,
              ElementsAre(is_finding(FindingCode::missing_link, "leaf1/spine2")));
  EXPECT_THAT(
      outcome_on(blind, down, R"(topology.spines = ["a", "b"])").findings,
      ElementsAre(Field(&Finding::evidence, HasSubstr("lists 2 spines, but packets took only 1"))));
  EXPECT_EQ(outcome_on(blind, {}, R"(topology.spines = ["a", "b"])").verdict, Verdict::pass);
  EXPECT_EQ(outcome_on({}, down, R"(topology.avoid = ["leaf1/spine2"])").verdict, Verdict::pass);
}

// The cabling list of a fabric, as it really is.
std::string true_cabling(const FabricShape& shape) {
  SimulatedFabric fabric(shape);
  const AcceptSetup& setup = fabric.discover(options_for(shape));
  std::string text = "host,nic,switch,port\n";
  for (const Nic& nic : setup.nics) {
    text +=
        fmt::format("{},eth0,{},{}\n", nic.name, nic.counted_port.device, nic.counted_port.name);
  }
  for (const ListedUplink& link : setup.fabric.listed) {
    const std::string& leaf = setup.fabric.leaves[link.leaf].name;
    text += fmt::format("{},{},{},to-{}\n", leaf, link.port, link.spine, leaf);
  }
  return text;
}

TEST(Links, TheCablingListShowsMissingAndMiswiredCables) {
  const FabricShape counted{.hosts = 12, .nics_per_leaf = 4, .spines = 2};
  FabricShape blind = counted;
  blind.has_counters = false;
  const std::string cabling = true_cabling(counted);
  std::string stale = cabling;
  const std::size_t leaf = stale.find("leaf", stale.find("\nh5,"));
  stale[leaf + 4] = stale[leaf + 4] == '1' ? '2' : '1';
  for (const FabricShape& shape : {counted, blind}) {
    EXPECT_EQ(outcome_on(shape, {}, "", cabling).verdict, Verdict::pass);
    EXPECT_THAT(outcome_on(shape, {}, "", stale).findings,
                ElementsAre(is_finding(FindingCode::miswired, "h5")));
    const std::string third_spine = "leaf1,swp98,spine3,a\nleaf2,swp98,spine3,b\n";
    EXPECT_THAT(outcome_on(shape, {}, "", cabling + third_spine).findings,
                Contains(Field(&Finding::code, FindingCode::missing_link)));
  }
}

TEST(Links, UplinksOfUnknownSpeedThatAreAllSlowerThanTheNicsAreInconclusive) {
  const FabricShape shape{.uplink_rate = 200e9, .has_counters = false};
  const LinksOutcome unknown = outcome_on(shape, {});
  EXPECT_EQ(unknown.verdict, Verdict::inconclusive);
  EXPECT_THAT(unknown.note, HasSubstr("set `uplink`"));
  EXPECT_EQ(outcome_on(shape, {}, R"(topology.uplink = "200G")").verdict, Verdict::pass);
  EXPECT_EQ(outcome_on(shape, {}, R"(topology.uplink = "400G")").verdict, Verdict::fail);
}

TEST(Links, WithSilentSpinesOnlyCountersCanClearAnUplink) {
  FabricShape shape{.hosts = 12, .nics_per_leaf = 4, .spines = 2, .spines_answer = false};
  EXPECT_EQ(outcome_on(shape, {}).verdict, Verdict::pass);
  const LinksOutcome slow = outcome_on(shape, {{"leaf1/spine2", {.speed = 0.5}}});
  EXPECT_EQ(slow.verdict, Verdict::inconclusive);
  EXPECT_THAT(slow.not_tested, Contains(AllOf(Field(&NotTested::code, NotTested::Code::uplinks),
                                              Field(&NotTested::text, HasSubstr("leaf1/spine2")))));
  EXPECT_EQ(outcome_on(shape, {{"leaf1/spine2", {.loss = 0.01}}}).verdict, Verdict::fail);
  shape.has_counters = false;
  EXPECT_EQ(outcome_on(shape, {}).verdict, Verdict::inconclusive);
  const LinksOutcome waived = outcome_on(shape, {}, "scope.uplinks = false");
  EXPECT_EQ(waived.verdict, Verdict::pass);
  EXPECT_THAT(waived.not_tested, Contains(Field(&NotTested::code, NotTested::Code::uplinks)));
}

TEST(Links, FlowsThatTheCountersShowOnAnotherPathClearNoUplink) {
  const LinksOutcome outcome =
      outcome_on({.hosts = 3, .nics_per_leaf = 1, .spines = 8, .nics_choose_ports = true}, {});
  EXPECT_EQ(outcome.verdict, Verdict::inconclusive);
  EXPECT_THAT(outcome.note, HasSubstr("did not take their traced path"));
}

TEST(Links, ARetestLoadsOnlyWhatDidNotPassAndStillExpectsEveryLink) {
  const FabricShape shape{.hosts = 32, .nics_per_leaf = 4};
  const auto retest = [&](const LinksOutcome& first,
                          std::map<std::string, test::LinkFault> faults) {
    SimulatedFabric fabric(shape);
    fabric.faults = std::move(faults);
    AcceptOptions options = options_for(shape);
    options.earlier = analysis::Acceptance{.fabric = {first.links}};
    return test_links(fabric.discover(std::move(options)), fabric);
  };
  const std::map<std::string, test::LinkFault> faults{{"leaf1/spine2", {.speed = 0}},
                                                      {"h7", {.speed = 0.5}}};
  const LinksOutcome first = outcome_on(shape, faults);
  const LinksOutcome repaired = retest(first, {});
  EXPECT_EQ(repaired.verdict, Verdict::pass);
  EXPECT_EQ(repaired.note, "32 of 32 host links and 32 of 32 uplinks tested");
  EXPECT_LE(repaired.results.size(), 4);
  EXPECT_EQ(retest(first, faults).findings.size(), 2);
}

TEST(Bisection, CrossesTheSpinesInAnyHostOrderAndAsksWhatTheUplinksCarry) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const FabricShape shape{.hosts = 32, .nics_per_leaf = 8, .spines = 4, .seed = seed};
    SimulatedFabric fabric(shape);
    const AcceptSetup& setup = fabric.discover(options_for(shape));
    EXPECT_EQ(oversubscription_of(setup), 2);
    const auto runs =
        runs_of(setup, Stage::bisection, [&](Round& round) { steer(setup, fabric, 1, round); });
    ASSERT_EQ(runs.size(), 1);
    double asked = 0;
    for (const GroupLoad& load : runs[0].loads) {
      asked += load.expected.per_second;
    }
    EXPECT_DOUBLE_EQ(asked, 16 * 400e9);
    for (const GroupResult& result : FlowTests(setup).measure(runs[0], fabric)) {
      EXPECT_EQ(result.outcome.via.size(), 2);
      EXPECT_NE(result.outcome.verdict, Verdict::fail);
    }
    EXPECT_DOUBLE_EQ(fabric.highest_load, 1);
  }
}

TEST(Interference, EveryPortIsCongestedFromTwoOtherNics) {
  for (const FabricShape& shape : {FabricShape{.hosts = 3, .nics_per_leaf = 4},
                                   {.hosts = 4},
                                   {.hosts = 17, .rails = 2, .nics_per_leaf = 8}}) {
    SimulatedFabric fabric(shape);
    const AcceptSetup& setup = fabric.discover(options_for(shape));
    for (const auto& [stage, kind] :
         {std::pair{Stage::interference, analysis::TestKind::tcp_outside},
          {Stage::incast, analysis::TestKind::incast}}) {
      std::set<std::size_t> receivers;
      for (const TestRun& run : runs_of(setup, stage, {})) {
        std::set<std::size_t> busy;
        for (const NicGroup& group : run.test == kind ? run.groups : std::vector<NicGroup>{}) {
          EXPECT_THAT(group.size(), AllOf(testing::Ge(3), testing::Le(8)));
          EXPECT_TRUE(
              std::ranges::all_of(group, [&](std::size_t nic) { return busy.insert(nic).second; }));
          receivers.insert(group.front());
        }
      }
      EXPECT_EQ(receivers.size(), setup.nics.size());
    }
  }
}

}  // namespace
}  // namespace crosstalk::accept
