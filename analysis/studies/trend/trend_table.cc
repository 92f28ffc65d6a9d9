// The table and sentences of a trend, which the terminal and the page both show.

#include <fmt/core.h>

#include "analysis/metrics/metric_text.h"
#include "analysis/studies/trend/trend.h"
#include "core/util/text.h"

namespace crosstalk::analysis {

std::string run_label(const Trend& trend, std::size_t run) {
  return fmt::format("run {}, started {}", run + 1, trend.runs.at(run).started_at);
}

std::string figure_title(const TrendValue& value) { return value.subject + "'s " + value.title; }

Table trend_table(const Trend& trend) {
  Table table(1);
  table.add_row({"figure", "runs", "usual", "latest", "change", "one run detects", "state"});
  for (const auto& [latest, points, series] : trend.figures) {
    table.add_row({figure_title(latest), std::to_string(points.size()),
                   quantity_text(series.usual, latest.unit), cell(latest.metric, latest.unit),
                   change_text({.value = latest.metric.value.value_or(0) / series.usual,
                                .bound = latest.metric.bound}),
                   format_share(series.detectable), std::string(name_of(series.state))});
  }
  return table;
}

Sentences event_sentences(const Trend& trend, const TrendEvent& event) {
  constexpr std::size_t kMaxDifferences = 10;
  Sentences sentences;
  for (const auto& [figure, shift] : event.shifts) {
    const TrendValue& value = trend.figures[figure].latest;
    sentences.push_back(fmt::format(
        "{} went from {} to {} ({}), which is {}.", figure_title(value),
        quantity_text(shift.before, value.unit), quantity_text(shift.after, value.unit),
        change_text({shift.after / shift.before}), shift.is_worse ? "worse" : "better"));
  }
  const std::span<const Difference> all = event.differences;
  for (const auto& [what, where, before, after] :
       all.first(std::min(all.size(), kMaxDifferences))) {
    sentences.push_back(fmt::format("Also changed: {}{}, from {} to {}.", what,
                                    where.empty() ? "" : " on " + list_briefly(where),
                                    quote(before), quote(after)));
  }
  if (all.size() > kMaxDifferences) {
    sentences.push_back(fmt::format("The JSON has {} more changes.", all.size() - kMaxDifferences));
  } else if (all.empty()) {
    sentences.emplace_back(
        "No recorded setting of the scenario, the hosts or their ports changed.");
  }
  return sentences;
}

std::string trend_advice(const Trend& trend) {
  if (trend.state == TrendState::steady) {
    return {};
  }
  return trend.state == TrendState::regressed
             ? "Run `crosstalk compare` on the runs before and after the shift. If the new level "
               "is intended, leave the earlier runs out."
             : "Run the test again, and add that run to the trend.";
}

std::string trend_to_text(const Trend& trend) {
  const TrendRun& latest = trend.runs.back();
  std::string text =
      paragraph(fmt::format("{}: {} from {} to {}", latest.name, count_of(trend.runs.size(), "run"),
                            trend.runs.front().started_at, latest.started_at),
                0) +
      emulated_line(latest.emulated) + "\n" + trend_table(trend).text();
  for (const TrendEvent& event : trend.events) {
    text += list_text(printable(fmt::format("Shift at {} ({})", run_label(trend, event.run),
                                            trend.runs[event.run].path)),
                      event_sentences(trend, event));
  }
  const std::string advice = trend_advice(trend);
  return text + list_text("Warnings", trend.warnings) +
         fmt::format("\nVerdict: {}\n", name_of(trend.state)) + paragraphs(trend.reasons) +
         (advice.empty() ? "" : "\nWhat to do\n" + paragraph(advice));
}

}  // namespace crosstalk::analysis
