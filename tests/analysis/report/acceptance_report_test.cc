// What an acceptance test and its runs of flows look like as JSON, text, exports and pages.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>
#include <utility>

#include "analysis/report/export/acceptance_json.h"
#include "analysis/report/export/exports.h"
#include "analysis/report/export/flow_run_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/studies/accept/finding_changes.h"
#include "analysis/studies/accept/flow_run_text.h"
#include "analysis/studies/accept/link_coverage.h"

namespace crosstalk::analysis {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

LinkResult link_with(std::string lower, std::string upper, Verdict up, Verdict down) {
  return {.is_uplink = lower.starts_with("leaf"),
          .lower = std::move(lower),
          .upper = std::move(upper),
          .up = {up},
          .down = {down}};
}

Acceptance with_a_slow_uplink() {
  using enum Verdict;
  const TestResult trial{
      .test = TestKind::uplink,
      .nics = {"h1", "h2"},
      .value = 0.1 + 0.2,
      .limit = 0.9,
      .verdict = fail,
      .retested = true,
      .run = "links-002",
      .tries = {{0.21, fail, "", "../first/links-001"}, {0.3, fail, "", "links-002"}},
      .via = {"leaf1", "10.0.0.1", "leaf2"}};
  const TestResult shared{.test = TestKind::tcp_outside,
                          .nics = {"h1", "h3", "h4"},
                          .value = 0.96,
                          .verdict = pass,
                          .tcp_share = 0.02};
  return {.nics = {"h1", "h2"},
          .stages = {{"links", fail, "", {trial}}, {"interference", pass, "", {shared}, {"h2"}}},
          .findings = {{.code = FindingCode::slow_link,
                        .where = {"leaf1/10.0.0.1"},
                        .runs = {"links-002"}}},
          .fabric = {{link_with("h1", "leaf1", pass, pass),
                      link_with("h2", "leaf2", pass, none),
                      {true,
                       "leaf1",
                       "10.0.0.1",
                       "10.0.0.9",
                       "leaf1 port swp9",
                       BitRate{4e11 / 3},
                       false,
                       {pass, 0.98, "links-001"},
                       {fail, 0.3, "links-002"}},
                      link_with("leaf2", "10.0.0.1", pass, pass)},
                     2},
          .remarks = {"TCP was starved"},
          .roce_dscp = 26,
          .tcp_dscp = 0};
}

Acceptance after_the_repair(Verdict uplink) {
  Acceptance acceptance = with_a_slow_uplink();
  acceptance.earlier = EarlierTest{"../first", "Monday", std::exchange(acceptance.findings, {})};
  acceptance.stages[0].verdict = Verdict::pass;
  acceptance.fabric.links[2].down.verdict = uplink;
  return acceptance;
}

FlowRun flow_run_of(int flows) {
  FlowRun run{.name = "links-001",
              .warmup = Nanos{7},
              .phase = Nanos{1'000'000'001},
              .ports = {{{true, "leaf1", "swp9"},
                         "spine1",
                         BitRate{1e9 / 3},
                         {},
                         {{CounterKind::crc_errors, 4}}}},
              .without_error_counters = {"a0"},
              .priorities = {{26, 3}}};
  for (int flow = 0; flow < flows; ++flow) {
    run.flows.push_back({fmt::format("a{}", flow),
                         fmt::format("b{}", flow),
                         {"leaf1"},
                         TransportKind::kernel,
                         26,
                         65535,
                         BitRate{1e9},
                         BitRate{1e9 / 3 + flow},
                         5'000'000'000,
                         0,
                         0.25,
                         "a busy core"});
  }
  return run;
}

TEST(AcceptanceJson, KeepsLinksPathsAndTheEarlierTest) {
  const std::string json = acceptance_to_json(after_the_repair(Verdict::fail));
  const Acceptance read = acceptance_from_json(json, "");
  EXPECT_EQ(acceptance_to_json(read), json);
  const LinkResult& link = read.fabric.links.at(2);
  EXPECT_EQ(link.name(), "leaf1/10.0.0.1");
  EXPECT_EQ(link.spine_address, "10.0.0.9");
  EXPECT_EQ(link.speed, BitRate{4e11 / 3});
  EXPECT_EQ(link.down.run, "links-002");
  EXPECT_EQ(read.stages.at(0).outcomes.at(0).value, 0.1 + 0.2);
  EXPECT_THAT(read.stages.at(0).outcomes.at(0).via, ElementsAre("leaf1", "10.0.0.1", "leaf2"));
  EXPECT_EQ(read.stages.at(1).outcomes.at(0).tcp_share, 0.02);
  EXPECT_THAT(read.stages.at(1).left_out, ElementsAre("h2"));
  EXPECT_EQ(read.tcp_dscp, 0);
  EXPECT_THAT(read.earlier.value_or(EarlierTest{}).findings.at(0).runs, ElementsAre("links-002"));
  EXPECT_THAT(json, HasSubstr("\"links\": 4,\n    \"tested\": 3,"));
  EXPECT_THAT(acceptance_to_json({}), HasSubstr("\"coverage\": null"));
}

TEST(LinkCoverage, CountsOnlyLinksWithAVerdict) {
  using enum Verdict;
  FabricResults fabric{std::vector(1024, link_with("h", "leaf", pass, pass))};
  fabric.links.insert(
      fabric.links.end(),
      {link_with("h", "leaf", pass, none), link_with("leaf", "s", fail, none),
       link_with("leaf", "s", pass, inconclusive), LinkResult{.is_uplink = true, .missing = true}});
  EXPECT_EQ(link_coverage_of(fabric).value_or(LinkCoverage{}).text(),
            "1,024 of 1,025 host links and 2 of 3 uplinks tested");
}

TEST(AcceptanceReport, QualifiesItsVerdictInEveryOutput) {
  const Acceptance acceptance = with_a_slow_uplink();
  std::ostringstream junit;
  write_junit(acceptance, junit);
  for (const std::string& output :
       {testing::PrintToString(reasons_of(acceptance)), junit.str(), page_of(acceptance)}) {
    EXPECT_THAT(output,
                AllOf(HasSubstr("1 of 2 host links and 2 of 2 uplinks tested"), HasSubstr("2:1"),
                      HasSubstr("TCP was starved"),
                      HasSubstr("Left out of interference, after failing earlier: h2."),
                      HasSubstr("(leaf1 port swp9): failed from 10.0.0.1 to leaf1, at 30%")));
  }
  EXPECT_THAT(acceptance_to_text(acceptance),
              AllOf(HasSubstr("via leaf1, 10.0.0.1, leaf2"), HasSubstr("TCP's share")));
  std::ostringstream csv;
  write_csv(acceptance, csv);
  EXPECT_THAT(csv.str(), HasSubstr("\"links-002\",\"leaf1 10.0.0.1 leaf2\",,0.21,\r\n"));
}

TEST(AcceptanceReport, CallsAFaultGoneOnlyIfItsLinkPassed) {
  EXPECT_THAT(earlier_test_sentences(after_the_repair(Verdict::pass)),
              Contains(HasSubstr("now gone")));
  EXPECT_THAT(earlier_test_sentences(after_the_repair(Verdict::none)),
              Contains(HasSubstr("not yet shown to be gone")));
  Acceptance half_tested = after_the_repair(Verdict::pass);
  half_tested.stages.pop_back();
  EXPECT_TRUE(FindingIndex(half_tested).shows_gone({FindingCode::loss, {"h1"}}));
  EXPECT_FALSE(FindingIndex(half_tested).shows_gone({FindingCode::loss, {"h2"}}));
  Acceptance unrepaired = after_the_repair(Verdict::fail);
  unrepaired.findings = {{FindingCode::loss, {"leaf1/10.0.0.1"}}};
  EXPECT_THAT(earlier_test_sentences(unrepaired), Contains(HasSubstr("still at fault")));
}

TEST(AcceptancePage, LinksStayRelativeAndNamesStayText) {
  Acceptance acceptance = with_a_slow_uplink();
  acceptance.findings[0].runs = {"javascript:x()", "//host/a", "\\\\host", "a b\"#?é"};
  acceptance.fabric.links[0].lower = "</script><i>";
  EXPECT_THAT(page_of(acceptance),
              AllOf(HasSubstr(R"(href="../first/links-001/report.html")"),
                    HasSubstr(R"(href="javascript%3Ax%28%29/report.html")"),
                    HasSubstr(R"(href="%5C%5Chost/report.html")"),
                    HasSubstr(R"(href="a%20b%22%23%3F%C3%A9/report.html")"),
                    Not(HasSubstr(R"(href="/)")), Not(HasSubstr("</script><i>"))));
  EXPECT_THAT(page_of(Acceptance{}), Not(HasSubstr("<figure data-chart")));
}

TEST(ComparingAcceptances, UsesTheMedianOfTheAcceptancePage) {
  Acceptance acceptance{.stages = {{"pairs", Verdict::pass}}};
  for (const double value : {0.97, 0.39, 0.98, 0.40, 0.39, 0.97}) {
    acceptance.stages[0].outcomes.push_back({.nics = {"h1", "h2"}, .value = value});
  }
  EXPECT_EQ(measurements_table(acceptance).value_or(Table(0)).rows().at(1).at(3), "40%");
  EXPECT_EQ(compare(acceptance, acceptance, kDefaultMargin).metrics.at(0).before.value, 0.40);
}

TEST(ComparingAcceptances, ALinkIsWorseOnlyIfItWasTestedBefore) {
  const Acceptance faulty = with_a_slow_uplink();
  const auto change = [](const Acceptance& before, const Acceptance& after) {
    return compare(before, after, kDefaultMargin).verdict;
  };
  EXPECT_EQ(change(after_the_repair(Verdict::pass), faulty), Change::worse);
  EXPECT_EQ(change(faulty, after_the_repair(Verdict::pass)), Change::better);
  const Acceptance stored{.nics = faulty.nics, .stages = {{"pairs", Verdict::pass}}};
  for (const Acceptance& untested : {after_the_repair(Verdict::none), stored}) {
    EXPECT_EQ(change(untested, faulty), Change::inconclusive);
    EXPECT_EQ(change(faulty, untested), Change::inconclusive);
  }
}

TEST(FlowRunJson, KeepsEveryValue) {
  const std::string json = flow_run_to_json(flow_run_of(2));
  const FlowRun read = flow_run_from_json(json, "");
  EXPECT_EQ(flow_run_to_json(read), json);
  EXPECT_EQ(read.phase, Nanos{1'000'000'001});
  EXPECT_EQ(read.flows.at(1).delivered, BitRate{1e9 / 3 + 1});
  EXPECT_EQ(read.flows.at(1).packets, 5'000'000'000);
  EXPECT_EQ(read.flows.at(1).lost, 0);
  EXPECT_EQ(read.ports.at(0).received, std::nullopt);
  EXPECT_EQ(read.ports.at(0).errors.at(CounterKind::crc_errors), 4);
  EXPECT_EQ(read.priorities.at(26), 3);
}

TEST(FlowRunJson, RefusesADamagedOrNewerFile) {
  const auto refusal = [](const auto& text) {
    return testing::ThrowsMessage<std::exception>(HasSubstr(text));
  };
  std::string json = flow_run_to_json(flow_run_of(1));
  EXPECT_THAT([&] { flow_run_from_json(json.substr(0, 50), "f"); }, refusal("f is damaged"));
  json.replace(json.find("65535"), 5, "65536");
  EXPECT_THAT([&] { flow_run_from_json(json, "f"); }, refusal("an invalid source_port"));
  EXPECT_THAT([] { flow_run_from_json(R"({"schema": 99})", "f"); }, refusal("upgrade"));
}

TEST(FlowRunPage, PutsMissesFirstAndLinksBack) {
  const FlowRun run = flow_run_of(1000);
  const std::vector<TestResult> judged{{.test = TestKind::host_link,
                                        .nics = {"a999", "b999"},
                                        .value = 0.48,
                                        .limit = 0.9,
                                        .verdict = Verdict::fail,
                                        .run = "links-001"}};
  const Table table = flows_table(run, judged).value_or(Table(0));
  EXPECT_EQ(table.rows().at(1).at(0), "a999");
  EXPECT_EQ(table.rows().at(2).at(0), "a0");
  EXPECT_EQ(table.rows().back().at(0), "and 872 more,");
  EXPECT_THAT(page_of(run, judged),
              AllOf(HasSubstr(R"(href="../report.html")"), HasSubstr("48%, where the limit is 90%"),
                    HasSubstr(R"(href="../links-001/report.html")")));
}

}  // namespace
}  // namespace crosstalk::analysis
