// The page of one scenario or acceptance test over time.

#include <fmt/core.h>

#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

LineChart chart_over_time(const Trend& trend, const TrendFigure& figure) {
  const TrendValue& latest = figure.latest;
  LineChart chart{
      fmt::format("{} in each run. {} is better, and a dotted line marks a shift.",
                  figure_title(latest), latest.better == Better::higher ? "Higher" : "Lower"),
      {"the runs, by their start in UTC"},
      {latest.title, latest.unit, true},
      {{figure_title(latest)}}};
  for (const TrendRun& run : trend.runs) {
    chart.x.labels.push_back(run.started_at);
  }
  for (const auto& [run, metric] : figure.points) {
    chart.lines[0].points.push_back({real(run), metric.value.value_or(0)});
  }
  for (const Shift& shift : figure.series.shifts) {
    chart.rules.push_back({change_text({shift.after / shift.before}),
                           real(figure.points[shift.first].first) - 0.5, true});
  }
  chart.rules.push_back({"usual", figure.series.usual});
  return chart;
}

Table trend_runs_table(const Trend& trend) {
  Table table(5);
  table.add_row({"run", "started", "verdict", "note", "page"});
  for (std::size_t number = 1; const TrendRun& run : trend.runs) {
    table.add_row({std::to_string(number++), run.started_at,
                   std::string(run.complete ? name_of(run.verdict) : "partial"), run.note,
                   run.link});
  }
  return table;
}

}  // namespace

std::string page_of(const Trend& trend) {
  const TrendRun& latest = trend.runs.back();
  Page page(latest.name + " over time",
            fmt::format("{} from {} to {}.", count_of(trend.runs.size(), "run"),
                        trend.runs.front().started_at, latest.started_at));
  Sentences reasons = trend.reasons;
  std::ranges::move(Scope{.not_tested = latest.scope.not_tested}.sentences(),
                    std::back_inserter(reasons));
  const std::string advice = trend_advice(trend);
  page.verdict(name_of(trend.state), reasons, Sentences(advice.empty() ? 0 : 1, advice));
  if (latest.emulated) {
    page.notice(kEmulated);
  }
  for (const std::string& warning : trend.warnings) {
    page.notice(warning);
  }
  for (const TrendEvent& event : trend.events) {
    page.list("Shift at " + run_label(trend, event.run), event_sentences(trend, event));
    page.link_to_page("The page of that run, in " + trend.runs[event.run].path,
                      trend.runs[event.run].link);
  }
  page.section("The figures");
  page.table(trend_table(trend));
  for (const TrendFigure& figure : trend.figures) {
    page.chart(chart_over_time(trend, figure));
  }
  page.section("The runs");
  page.table_with_runs(trend_runs_table(trend), "");
  return page.html();
}

}  // namespace crosstalk::analysis
