#pragma once

#include <string>
#include <vector>

#include "analysis/metrics/charts.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/compare/run_metadata.h"

// Whether a change helped. docs/compare.md has the rules.

namespace crosstalk::analysis {

enum class Change : std::uint8_t {
  same,
  inconclusive,
  better,
  worse
};  // Each outranks those before.

std::string_view name_of(Change change);

struct ComparedMetric {
  std::string subject;  // A workload, or a test.
  std::string path;
  std::string title;  // "mean time together".
  Unit unit = Unit::micros;
  bool decides = false;  // The overall verdict follows it.
  Metric before;
  Metric after;
  std::vector<double> rounds_before;
  std::vector<double> rounds_after;
  MetricInfo info;            // Of a run's figure.
  bool names_itself = false;  // Its subject says what it is, as an acceptance test's does.

  std::optional<Estimate> ratio;  // After over before.
  std::optional<double> p_value;  // With Holm's correction.
  Change change = Change::inconclusive;
  std::string reason;  // Why it is inconclusive. If set beforehand, the figure is not tested.

  bool higher_is_better() const { return unit != Unit::micros && unit != Unit::ratio; }
};

struct Comparison {
  struct Side {
    std::string path;
    std::string name;
    std::string started_at;
    std::string note;
    Verdict verdict = Verdict::none;
    std::vector<Finding> findings;
  };
  struct AttachmentDiff {
    std::string name;
    std::vector<std::string> lines;
  };

  Side before;
  Side after;
  double margin = 0;
  bool emulated = false;
  std::vector<ComparedMetric> metrics;
  std::vector<LineChart> charts;
  std::vector<Difference> differences;
  std::vector<AttachmentDiff> attachments;
  Sentences warnings;  // Why the two may not be comparable.
  Change verdict = Change::inconclusive;
  Sentences reasons;
};

inline constexpr double kDefaultMargin = 0.05;

// Neither fills in the sides' paths.
Comparison compare(const Summary& before, const Summary& after, double margin);
Comparison compare(const Acceptance& before, const Acceptance& after, double margin);

// Tests the figures as one family.
void judge_changes(std::span<ComparedMetric> metrics, double margin);

// "training's mean time together went from 1.24 s to 620 ms: -50% (-53% to -47%), which is better."
std::string sentence_about(const ComparedMetric& metric);
std::string side_text(const Comparison::Side& side);
Table metrics_table(const Comparison& comparison);
// The margin and the method; then why figures are inconclusive, each reason once.
Sentences metric_notes(const Comparison& comparison);
std::optional<Table> differences_table(const Comparison& comparison);
std::string comparison_to_text(const Comparison& comparison);

}  // namespace crosstalk::analysis
