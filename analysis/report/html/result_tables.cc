#include "analysis/report/html/result_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string with_note(const std::string& text, const std::string& note) {
  return note.empty() ? text : text + "; " + note;
}

std::string verdict_cell(Verdict verdict) {
  return std::string(verdict == Verdict::none ? "measured" : name_of(verdict));
}

void add_result_rows(const TestResult& result, Table& table) {
  table.add_row({verdict_cell(result.verdict), result.title(), result.path_text(),
                 with_note(result.text(), result.note), result.run});
  for (std::size_t number = 1; const TestTry& each : result.tries) {
    const std::string value =
        each.value ? quantity_text(*each.value, info_of(result.test).unit) : "not measured";
    table.add_row({"", "", fmt::format("try {}: {}", number++, verdict_cell(each.verdict)),
                   with_note(value, each.note), each.run});
  }
}

}  // namespace

void add_results_table(std::vector<const TestResult*> results, std::string_view base, Page& page) {
  constexpr std::size_t kMaxResults = 100;
  std::ranges::stable_sort(results, std::greater{}, [](const TestResult* result) {
    const double value = result->value.value_or(0);
    return std::tuple{result->verdict, result->retested,
                      info_of(result->test).unit == Unit::share ? -value : value};
  });
  Table table(5);
  table.add_row({"verdict", "test", "NICs and path", "result", "run"});
  for (const TestResult* result : std::span{results}.first(std::min(results.size(), kMaxResults))) {
    add_result_rows(*result, table);
  }
  page.table_with_runs(table, base);
  if (results.size() > kMaxResults) {
    page.paragraph(
        fmt::format("accept.json has {} more.", with_commas(results.size() - kMaxResults)));
  }
}

void add_judgement(std::span<const TestResult> judged, Page& page) {
  page.link_to_page("← The acceptance test that this run is part of", "..");
  if (judged.empty()) {
    page.paragraph("The acceptance test's page has the verdict.");
    return;
  }
  const TestResult& worst = *std::ranges::max_element(judged, {}, &TestResult::verdict);
  Sentences reasons;
  if (worst.verdict > Verdict::pass) {
    reasons.push_back(fmt::format("{} of {}: {}.", worst.title(), worst.path_text(),
                                  with_note(worst.text(), worst.note)));
  }
  std::vector<const TestResult*> results;
  for (const TestResult& result : judged) {
    results.push_back(&result);
  }
  const auto count = [&](Verdict verdict) {
    return with_commas(
        static_cast<std::size_t>(std::ranges::count(judged, verdict, &TestResult::verdict)));
  };
  reasons.push_back(worst.verdict == Verdict::none
                        ? "The acceptance test records these results, and sets no limit for them."
                        : fmt::format("Results: {} passed, {} failed, {} inconclusive.",
                                      count(Verdict::pass), count(Verdict::fail),
                                      count(Verdict::inconclusive)));
  page.verdict(verdict_cell(worst.verdict), reasons);
  page.section("How the acceptance test judged this run");
  add_results_table(std::move(results), "../", page);
}

}  // namespace crosstalk::analysis
