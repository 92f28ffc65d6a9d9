#pragma once

#include <string>
#include <vector>

#include "analysis/studies/compare/comparison.h"
#include "analysis/studies/trend/shifts.h"

// One scenario or acceptance test over time. Reduce each result with trend_run_of(), pass them all
// to find_trend(), and then format the result.

namespace crosstalk::analysis {

// One figure of one run.
struct TrendValue {
  std::string subject;  // The name of a workload or of an acceptance test.
  std::string path;
  std::string title;
  Unit unit = Unit::micros;
  Better better = Better::lower;
  MetricInfo info;
  std::string work;  // Values belong to one series only if this is the same.
  Metric metric;
  double error = 0;  // See SeriesValue.
};

struct TrendRun {
  std::string name;
  std::string started_at;
  std::string note;
  bool complete = true;
  bool emulated = false;
  Verdict verdict = Verdict::none;
  Sentences failures;
  std::string unproven;  // Why its figures cannot show that nothing regressed.
  Scope scope;
  std::vector<TrendValue> values;
  std::vector<MetadataItem> metadata;
  std::vector<NamedText> attachments;
  // The caller fills in these two, as for Comparison::Side.
  std::string path;
  std::string link;
};

TrendRun trend_run_of(const Summary& summary);
TrendRun trend_run_of(const Acceptance& acceptance);

struct TrendFigure {
  TrendValue latest;
  std::vector<std::pair<std::size_t, Metric>> points;  // Each has its run's index.
  SeriesShifts series;
};

// A run at which figures shifted, and what else differs from the run before it.
struct TrendEvent {
  std::size_t run = 0;
  std::vector<std::pair<std::size_t, Shift>> shifts;  // Each has its figure's index.
  std::vector<Difference> differences;
};

struct Trend {
  std::vector<TrendRun> runs;  // In the order of their starts.
  double margin = kDefaultMargin;
  std::vector<TrendFigure> figures;  // Those of the latest run that finished.
  std::vector<TrendEvent> events;
  TrendState state = TrendState::steady;  // That of the latest run.
  Sentences reasons;
  Sentences warnings;
};

// There must be at least one run.
Trend find_trend(std::vector<TrendRun> runs, double margin);

std::string run_label(const Trend& trend, std::size_t run);
std::string figure_title(const TrendValue& value);
Table trend_table(const Trend& trend);
// The event's shifts, and then what else changed.
Sentences event_sentences(const Trend& trend, const TrendEvent& event);
std::string trend_advice(const Trend& trend);
std::string trend_to_text(const Trend& trend);

}  // namespace crosstalk::analysis
