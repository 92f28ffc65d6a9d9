// The page that compares two runs, or two acceptance tests.

#include <fmt/core.h>

#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"

namespace crosstalk::analysis {
namespace {

ChangeChart changes_of(const Comparison& comparison) {
  ChangeChart chart{fmt::format("Each change with its interval. The grey band is the margin of {}.",
                                format_share(comparison.margin)),
                    comparison.margin};
  for (const ComparedMetric& metric : comparison.metrics) {
    // The chart leaves out medians, which add little to the means. The table has them.
    const Statistic* statistic = metric.info.statistic;
    if (metric.ratio.value && (statistic == nullptr || statistic->in_round != &Round::p50)) {
      chart.rows.push_back({metric.subject + (metric.subject_is_title ? "" : ": " + metric.title),
                            metric.ratio, std::string(name_of(metric.change))});
    }
  }
  return chart;
}

std::string advice_after(const Comparison& comparison) {
  if (comparison.is_trade_off()) {
    return "Weigh the gain against the loss. To find a setting between the two, try several with "
           "`crosstalk matrix`.";
  }
  switch (comparison.verdict) {
    case Change::better:
      return comparison.after.verdict > Verdict::pass ? "Keep the change, and read the findings of "
                                                        "the second run, which still does not pass."
                                                      : "Keep the change.";
    case Change::worse:
      return "Revert the change, and read the findings of the second run.";
    case Change::same:
      return "Check that the change was really applied.";
    case Change::inconclusive:
      break;
  }
  return "Repeat both runs with more rounds, as in `--set plan.rounds=10`, or remove the reason "
         "that is given above.";
}

void add_setup_changes(const Comparison& comparison, Page& page) {
  page.section("What was changed");
  page.link_to_page("Before: " + side_text(comparison.before), comparison.before.link);
  page.link_to_page("After: " + side_text(comparison.after), comparison.after.link);
  if (const auto differences = differences_table(comparison)) {
    page.table(*differences);
  } else {
    page.paragraph("No setting of the scenario, the hosts or their ports differs.");
  }
  for (const auto& [name, lines] : comparison.attachments) {
    page.subsection(name);
    if (lines.empty()) {
      page.paragraph("No line differs.");
    } else {
      page.diff(lines);
    }
  }
}

}  // namespace

std::string page_of(const Comparison& comparison) {
  const Comparison::Side& before = comparison.before;
  const Comparison::Side& after = comparison.after;
  Page page(before.name == after.name ? before.name + ", before and after"
                                      : before.name + " → " + after.name,
            fmt::format("A comparison of {} with {}.", before.started_at, after.started_at));
  Sentences reasons = explanation_of(comparison);
  if (const std::string headline = headline_of(comparison);
      headline != name_of(comparison.verdict)) {
    reasons.insert(reasons.begin(), fmt::format("The change is {}{}.",
                                                comparison.is_trade_off() ? "a " : "", headline));
  }
  std::ranges::move(Scope{.not_tested = after.scope.not_tested}.sentences(),
                    std::back_inserter(reasons));
  page.verdict(comparison.is_trade_off() ? "trade-off" : name_of(comparison.verdict), reasons,
               Sentences{advice_after(comparison)});
  if (comparison.emulated) {
    page.notice(kEmulated);
  }
  for (const std::string& warning : comparison.warnings) {
    page.notice(fmt::format("The two runs may not be comparable: {}.", warning));
  }
  add_setup_changes(comparison, page);
  page.section("Changes in the results");
  page.chart(changes_of(comparison));
  page.table(metrics_table(comparison));
  page.notes(metric_notes(comparison));
  if (!comparison.charts.empty()) {
    page.section("Times, before and after");
  }
  for (const LineChart& chart : comparison.charts) {
    page.chart(chart);
  }
  page.findings("Findings before", before.findings);
  page.findings("Findings after", after.findings);
  return page.html();
}

}  // namespace crosstalk::analysis
