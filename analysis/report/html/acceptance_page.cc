#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using Outcomes = std::vector<const TestResult*>;

// The NICs are listed rail by rail, so each rail is a block on the diagonal.
HeatMap pairs_map(const Acceptance& acceptance, const Outcomes& outcomes) {
  const TestResult& first = *outcomes.front();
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
  std::map<std::string, std::size_t> places;
  for (std::size_t place = 0; const std::string& nic : acceptance.nics) {
    places[nic] = place++;
  }
  for (const TestResult* outcome : outcomes) {
    if (const auto value = outcome->value) {
      const std::size_t one = places[outcome->nics[0]];
      const std::size_t other = places[outcome->nics[1]];
      map.cells.push_back({one, other, *value, outcome->verdict == Verdict::fail});
      map.cells.push_back({other, one, *value, outcome->verdict == Verdict::fail});
    }
  }
  return map;
}

LineChart sweep_chart(std::span<const Outcomes> groups) {
  LineChart chart{"All-Reduce's bus bandwidth at each size. The limit applies to the largest.",
                  {"size", Unit::bytes, true},
                  {"share of the ceiling", Unit::share}};
  std::map<std::string, LineChart::Line> lines;
  std::optional<double> limit;
  for (const Outcomes& outcomes : groups) {
    for (const TestResult* outcome : outcomes) {
      if (const auto value = outcome->value; value && outcome->test == TestKind::all_reduce) {
        lines[outcome->nics.front()].points.push_back({real(outcome->size), *value});
        limit = outcome->limit;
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

// Those that did not pass at once, the failures first.
std::optional<Table> problems_table(std::span<const Outcomes> groups) {
  constexpr std::size_t kMaxRows = 40;
  Outcomes troubled;
  for (const Outcomes& outcomes : groups) {
    std::ranges::copy_if(outcomes, std::back_inserter(troubled), [](const TestResult* each) {
      return each->retested || each->verdict > Verdict::pass;
    });
  }
  std::ranges::stable_sort(troubled, std::greater{}, &TestResult::verdict);
  Table table(5);
  table.add_row({"verdict", "test", "NICs", "result", "run"});
  for (const TestResult* each : std::span{troubled}.first(std::min(troubled.size(), kMaxRows))) {
    table.add_row({std::string(name_of(each->verdict)), each->title(), list_briefly(each->nics),
                   each->text() + (each->note.empty() ? "" : "; " + each->note), each->run});
  }
  if (troubled.size() > kMaxRows) {
    table.add_row(
        {"", "", "", fmt::format("and {} more, in accept.json", troubled.size() - kMaxRows)});
  }
  return troubled.empty() ? std::nullopt : std::optional(table);
}

}  // namespace

std::string page_of(const Acceptance& acceptance) {
  Page page("Fabric acceptance",
            fmt::format("{}, begun {}.", extent_of(acceptance), acceptance.started_at));
  page.verdict(acceptance.state == RunState::complete ? name_of(acceptance.verdict()) : "partial",
               reasons_of(acceptance));
  if (acceptance.emulated) {
    page.notice(kEmulated);
  }
  if (!acceptance.note.empty()) {
    page.paragraph("Note: " + acceptance.note);
  }
  page.findings("What to mend", acceptance.findings);
  page.table("Stages", stages_table(acceptance));
  page.table("Figures, with rates as shares of the ceiling", outcomes_table(acceptance));
  const std::vector<Outcomes> groups = acceptance.by_title();
  for (const Outcomes& outcomes : groups) {
    if (outcomes.front()->test <= TestKind::latency) {
      page.subsection(outcomes.front()->test == TestKind::latency ? "Round trips between pairs"
                                                                  : "Bandwidth between pairs");
      page.chart(pairs_map(acceptance, outcomes));
    }
  }
  if (const LineChart sweep = sweep_chart(groups); !sweep.lines.empty()) {
    page.subsection("All-Reduce by size");
    page.chart(sweep);
  }
  page.table("Results that did not pass at once", problems_table(groups));
  page.list("Classes", acceptance.classes);
  page.list("Warnings", warnings_shown(acceptance));
  page.table("Inventory", inventory_table(acceptance.facts));
  page.section("To repeat this test");
  page.listing(acceptance.command);
  page.paragraph("Its limits:");
  page.listing(acceptance.profile);
  return page.html();
}

}  // namespace crosstalk::analysis
