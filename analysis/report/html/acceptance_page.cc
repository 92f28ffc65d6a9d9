// The page of an acceptance test: the verdict, what to fix and the fabric, and then the details.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "analysis/report/html/result_tables.h"
#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using TestResults = std::vector<const TestResult*>;

// The NICs are listed rail by rail, so each rail is a block on the diagonal.
HeatMap pairs_map(const Acceptance& acceptance, const TestResults& results) {
  const TestResult& first = *results.front();
  const bool is_time = first.test == TestKind::latency;
  const double limit = first.limit.value_or(0);
  HeatMap map{
      fmt::format("{} of each pair. Darker is worse, and a cross marks a failure. A blank pair was "
                  "not tested.",
                  is_time ? "The median round trip" : "The bandwidth, as a share of the ceiling,"),
      info_of(first.test).unit,
      is_time ? 0.0 : 1.0,
      limit,
      acceptance.nics,
      acceptance.nics};
  std::map<std::string, std::size_t> nic_indices;
  for (std::size_t index = 0; const std::string& nic : acceptance.nics) {
    nic_indices[nic] = index++;
  }
  for (const TestResult* result : results) {
    if (const auto value = result->value) {
      const std::size_t one = nic_indices[result->nics[0]];
      const std::size_t other = nic_indices[result->nics[1]];
      map.cells.push_back({one, other, *value, result->verdict == Verdict::fail});
      map.cells.push_back({other, one, *value, result->verdict == Verdict::fail});
    }
  }
  return map;
}

LineChart sweep_chart(std::span<const TestResults> groups) {
  LineChart chart{"All-Reduce's bus bandwidth at each size. The limit applies to the largest.",
                  {"size", Unit::bytes, true},
                  {"share of the ceiling", Unit::share}};
  std::map<std::string, LineChart::Line> lines;
  std::optional<double> limit;
  for (const TestResults& results : groups) {
    for (const TestResult* result : results) {
      if (const auto value = result->value; value && result->test == TestKind::all_reduce) {
        lines[result->nics.front()].points.push_back({real(result->size), *value});
        limit = result->limit;
      }
    }
  }
  for (const auto& [first_nic, line] : lines) {
    chart.lines.push_back({"ring from " + first_nic, line.points});
  }
  chart.rules.push_back({"ceiling", 1});
  if (limit) {
    chart.rules.push_back({"limit", *limit});
  }
  return chart;
}

// Each entry names its places, with their switch ports.
Sentences first_repairs(const Acceptance& acceptance) {
  constexpr std::size_t kMaxInVerdict = 8;
  const std::span<const Finding> findings = acceptance.findings;
  const LinkIndex links(acceptance.fabric);
  Sentences advice;
  for (const Finding& finding : findings.first(std::min(findings.size(), kMaxInVerdict))) {
    const Sentences places = links.describe_links_of(finding);
    advice.push_back(fmt::format(
        "{}: {}.", places.empty() ? title_in_words(finding) : join(places, "; "), finding.advice));
  }
  if (findings.size() > kMaxInVerdict) {
    advice.push_back(
        fmt::format("{} more are listed below.", with_commas(findings.size() - kMaxInVerdict)));
  }
  if (acceptance.state != RunState::complete) {
    advice.emplace_back("Continue the test with `--resume`.");
  } else if (acceptance.verdict() > Verdict::pass) {
    advice.emplace_back("Repeat what did not pass with `--retest`.");
  }
  return advice;
}

void add_acceptance_verdict(const Acceptance& acceptance, Page& page) {
  Sentences reasons = outcome_sentences(acceptance);
  if (const std::size_t count = acceptance.findings.size(); count > 0) {
    reasons.insert(
        reasons.begin(),
        fmt::format("{}: {}.", count == 1 ? "Cause" : with_commas(count) + " causes. The first",
                    title_in_words(acceptance.findings.front())));
  }
  std::ranges::move(Scope{.not_tested = acceptance.scope.not_tested}.sentences(),
                    std::back_inserter(reasons));
  page.verdict(acceptance.state == RunState::complete ? name_of(acceptance.verdict()) : "partial",
               reasons, first_repairs(acceptance));
}

void add_repairs(const Acceptance& acceptance, Page& page) {
  constexpr std::size_t kMaxRepairs = 50;
  constexpr std::size_t kMaxRuns = 8;
  const std::span<const Finding> findings = acceptance.findings;
  if (findings.empty()) {
    return;
  }
  const LinkIndex links(acceptance.fabric);
  std::vector<Repair> repairs;
  for (const Finding& finding : findings.first(std::min(findings.size(), kMaxRepairs))) {
    Repair repair{fmt::format("{} ({})", title_in_words(finding), name_of(finding.code)),
                  links.describe_links_of(finding), finding.evidence, finding.advice, finding.runs};
    repair.runs.resize(std::min(repair.runs.size(), kMaxRuns));
    repairs.push_back(std::move(repair));
  }
  page.section("What to fix, in this order");
  page.repairs(repairs);
  if (findings.size() > kMaxRepairs) {
    page.paragraph(
        fmt::format("accept.json has {} more.", with_commas(findings.size() - kMaxRepairs)));
  }
}

void add_problems(std::span<const TestResults> groups, Page& page) {
  TestResults problems;
  for (const TestResults& results : groups) {
    std::ranges::copy_if(results, std::back_inserter(problems), &TestResult::needs_attention);
  }
  if (!problems.empty()) {
    page.section("Tests that did not pass on the first try");
    add_results_table(std::move(problems), "", page);
  }
}

}  // namespace

std::string page_of(const Acceptance& acceptance) {
  Page page("Fabric acceptance",
            fmt::format("{}, started {}.", extent_of(acceptance), acceptance.started_at));
  add_acceptance_verdict(acceptance, page);
  if (acceptance.emulated) {
    page.notice(kEmulated);
  }
  if (!acceptance.note.empty()) {
    page.paragraph("Note: " + acceptance.note);
  }
  if (const auto& earlier = acceptance.earlier) {
    page.link_to_page("The earlier test", earlier->folder);
  }
  add_repairs(acceptance, page);
  if (!acceptance.fabric.links.empty()) {
    page.section("The fabric");
    page.chart(acceptance.fabric);
  }
  page.table("Stages", stages_table(acceptance));
  page.table("Figures, with rates as shares of the ceiling", measurements_table(acceptance));
  const std::vector<TestResults> groups = acceptance.results_by_title();
  for (const TestResults& results : groups) {
    if (info_of(results.front()->test).rotates_partners) {
      page.subsection(results.front()->test == TestKind::latency ? "Round trips between pairs"
                                                                 : "Bandwidth between pairs");
      page.chart(pairs_map(acceptance, results));
    }
  }
  if (const LineChart sweep = sweep_chart(groups); !sweep.lines.empty()) {
    page.subsection("All-Reduce by size");
    page.chart(sweep);
  }
  add_problems(groups, page);
  page.list("Load", Scope{.load = acceptance.scope.load}.sentences());
  page.list("Traffic classes", acceptance.classes);
  page.list("Warnings", warnings_to_show(acceptance));
  page.table("Inventory", inventory_table(acceptance.facts));
  page.section("To repeat this test");
  page.listing(acceptance.command);
  page.paragraph("Its limits:");
  page.listing(acceptance.profile);
  return page.html();
}

}  // namespace crosstalk::analysis
