#include "analysis/studies/trend/trend.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/format/line_diff.h"
#include "analysis/metrics/metric_text.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

TrendFigure figure_over_time(const Trend& trend, const TrendRun& latest, const TrendValue& wanted) {
  TrendFigure figure{wanted};
  std::vector<SeriesValue> values;
  for (std::size_t index = 0; index < trend.runs.size(); ++index) {
    const TrendRun& run = trend.runs[index];
    const auto value = std::ranges::find_if(run.values, [&](const TrendValue& each) {
      return each.subject == wanted.subject && each.path == wanted.path && each.work == wanted.work;
    });
    if (run.complete && run.emulated == latest.emulated && value != run.values.end()) {
      figure.points.emplace_back(index, value->metric);
      values.push_back({value->metric.value.value_or(1), value->error});
    }
  }
  figure.series = find_shifts(values, wanted.better, latest.values.size(), trend.margin);
  return figure;
}

// A slowdown also rises when the time alone falls, which is harmless.
void excuse_slowdowns(std::span<TrendFigure> figures) {
  for (const TrendFigure& alone : figures) {
    const auto& shifts = alone.series.shifts;
    if (alone.latest.info.phase != PhaseKind::alone || shifts.empty() ||
        std::ranges::any_of(shifts, &Shift::is_worse)) {
      continue;
    }
    for (TrendFigure& figure : figures) {
      if (figure.latest.subject == alone.latest.subject &&
          figure.latest.info.role == MetricInfo::Role::slowdown) {
        figure.series.state = TrendState::steady;
      }
    }
  }
}

std::vector<Difference> changes_between(const TrendRun& before, const TrendRun& after) {
  constexpr std::size_t kMaxLines = 5;
  std::vector<Difference> differences = differences_between(before.metadata, after.metadata);
  if (before.note != after.note) {
    differences.push_back({"the note", {}, before.note, after.note});
  }
  for (const auto& [name, text] : after.attachments) {
    const auto earlier = std::ranges::find(before.attachments, name, &NamedText::name);
    std::array<Sentences, 2> lines;
    for (const std::string& line :
         earlier != before.attachments.end() ? changed_lines(earlier->text, text) : Sentences{}) {
      if (line.starts_with('-') || line.starts_with('+')) {
        lines.at(line.starts_with('+') ? 1 : 0)
            .emplace_back(trim(std::string_view(line).substr(1)));
      }
    }
    if (lines[0] != lines[1]) {
      differences.push_back(
          {name, {}, list_at_most(lines[0], kMaxLines), list_at_most(lines[1], kMaxLines)});
    }
  }
  return differences;
}

std::vector<TrendEvent> events_of(const Trend& trend) {
  std::map<std::size_t, TrendEvent> by_run;
  for (std::size_t index = 0; const TrendFigure& figure : trend.figures) {
    for (const Shift& shift : figure.series.shifts) {
      const std::size_t run = figure.points[shift.first].first;
      const auto [entry, is_new] = by_run.try_emplace(run, TrendEvent{run});
      entry->second.shifts.emplace_back(index, shift);
      if (is_new) {
        entry->second.differences =
            changes_between(trend.runs[figure.points[shift.first - 1].first], trend.runs[run]);
      }
    }
    ++index;
  }
  std::vector<TrendEvent> events;
  events.reserve(by_run.size());
  for (auto& [run, event] : by_run) {
    events.push_back(std::move(event));
  }
  return events;
}

void judge_latest(Trend& trend) {
  const TrendRun& latest = trend.runs.back();
  const auto note = [&](TrendState state, std::string reason) {
    trend.state = std::max(trend.state, state);
    trend.reasons.push_back(std::move(reason));
  };
  if (!latest.complete) {
    note(TrendState::inconclusive, "The latest run did not finish.");
    return;
  }
  for (const TrendState state : {TrendState::regressed, TrendState::inconclusive}) {
    for (const TrendFigure& figure : trend.figures) {
      if (figure.series.state == state) {
        note(state, fmt::format("{} is {}, where it was {}{}.", figure_title(figure.latest),
                                cell(figure.latest.metric, figure.latest.unit),
                                quantity_text(figure.series.usual, figure.latest.unit),
                                state == TrendState::regressed
                                    ? ""
                                    : ", but one run cannot tell that from noise"));
      }
    }
  }
  if (latest.verdict == Verdict::fail) {
    const bool has_passed = std::ranges::count(trend.runs, Verdict::pass, &TrendRun::verdict) > 0;
    note(has_passed ? TrendState::regressed : TrendState::steady,
         has_passed ? "The latest run failed, and an earlier one passed."
                    : "The latest run failed, and none has passed.");
    std::ranges::copy(latest.failures, std::back_inserter(trend.reasons));
  }
  if (!latest.unproven.empty()) {
    note(TrendState::inconclusive,
         fmt::format("The latest run's figures prove nothing: {}.", latest.unproven));
  }
  const auto has_history = [](const TrendFigure& figure) { return figure.points.size() > 1; };
  const auto is_new = [&](const TrendFigure& figure) {
    return std::ranges::none_of(trend.figures, [&](const TrendFigure& other) {
      return other.latest.subject == figure.latest.subject && has_history(other);
    });
  };
  if (trend.figures.empty() || std::ranges::any_of(trend.figures, is_new)) {
    note(TrendState::inconclusive,
         "No earlier run has the same workloads, sizes and ranks as the latest.");
  } else if (trend.state == TrendState::steady) {
    const TrendFigure& main = *std::ranges::find_if(trend.figures, has_history);
    trend.reasons.insert(
        trend.reasons.begin(),
        fmt::format("No figure of the latest run is worse than usual. For {}, a single run would "
                    "count as a shift from a change of {}.",
                    figure_title(main.latest), format_share(main.series.detectable)));
  }
}

Sentences warnings_about(const Trend& trend) {
  std::vector<std::string> left_out;
  for (std::size_t index = 0; index < trend.runs.size(); ++index) {
    if (std::ranges::none_of(trend.figures, [&](const TrendFigure& figure) {
          return std::ranges::count(figure.points, index, &std::pair<std::size_t, Metric>::first) >
                 0;
        })) {
      left_out.push_back(trend.runs[index].path);
    }
  }
  Sentences warnings;
  if (!left_out.empty()) {
    warnings.push_back(fmt::format(
        "These runs did not finish, or did other work than the latest, and are left out: {}.",
        list_briefly(left_out)));
  }
  if (std::ranges::count(trend.runs, trend.runs.back().name, &TrendRun::name) <
      std::ssize(trend.runs)) {
    warnings.emplace_back(
        "The runs have different names. Check that they are all of one scenario.");
  }
  return warnings;
}

}  // namespace

Trend find_trend(std::vector<TrendRun> runs, double margin) {
  std::ranges::stable_sort(runs, {}, &TrendRun::started_at);
  Trend trend{std::move(runs), margin};
  const auto latest =
      std::ranges::find(trend.runs.rbegin(), trend.runs.rend(), true, &TrendRun::complete);
  if (latest != trend.runs.rend()) {
    for (const TrendValue& value : latest->values) {
      trend.figures.push_back(figure_over_time(trend, *latest, value));
    }
  }
  excuse_slowdowns(trend.figures);
  trend.events = events_of(trend);
  trend.warnings = warnings_about(trend);
  judge_latest(trend);
  return trend;
}

}  // namespace crosstalk::analysis
