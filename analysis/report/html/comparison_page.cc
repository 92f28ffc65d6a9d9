// The page that compares two runs, or two acceptance tests.

#include <fmt/core.h>

#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"

namespace crosstalk::analysis {
namespace {

ChangeChart changes_of(const Comparison& comparison) {
  ChangeChart chart{
      fmt::format("Each change with its 95% interval. The grey band is the margin of {}.",
                  format_share(comparison.margin)),
      comparison.margin};
  for (const ComparedMetric& metric : comparison.metrics) {
    // The chart leaves out medians, which add little to the means. The table has them.
    const Statistic* statistic = metric.info.statistic;
    if (metric.ratio && (statistic == nullptr || statistic->in_round != &Round::p50)) {
      chart.rows.push_back({metric.subject + (metric.subject_is_title ? "" : ": " + metric.title),
                            *metric.ratio, std::string(name_of(metric.change))});
    }
  }
  return chart;
}

}  // namespace

std::string page_of(const Comparison& comparison) {
  const Comparison::Side& before = comparison.before;
  const Comparison::Side& after = comparison.after;
  Page page(before.name == after.name ? before.name + ", before and after"
                                      : before.name + " → " + after.name,
            fmt::format("A comparison of {} with {}.", before.started_at, after.started_at));
  page.verdict(name_of(comparison.verdict), comparison.reasons);
  if (comparison.emulated) {
    page.notice(kEmulated);
  }
  for (const std::string& warning : comparison.warnings) {
    page.notice(fmt::format("The two runs may not be comparable: {}.", warning));
  }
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
  page.section("Differences in the setup");
  page.notes(Sentences{"Before: " + side_text(before), "After: " + side_text(after)});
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
  page.findings("Findings before", before.findings);
  page.findings("Findings after", after.findings);
  return page.html();
}

}  // namespace crosstalk::analysis
