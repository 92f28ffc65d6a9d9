#pragma once

#include <string>
#include <vector>

#include "analysis/acceptance.h"
#include "analysis/facts.h"
#include "analysis/report/charts.h"

// Whether a change helped. docs/compare.md has the rules.

namespace crosstalk::analysis {

enum class Change : std::uint8_t {
  same,
  inconclusive,
  better,
  worse
};  // Each outranks those before.

std::string_view name_of(Change change);

struct ComparedFigure {
  std::string subject;  // A workload, or a test.
  std::string path;
  std::string title;  // "mean time together".
  Unit unit = Unit::micros;
  bool decides = false;  // The overall verdict follows it.
  Figure before;
  Figure after;
  std::vector<double> rounds_before;
  std::vector<double> rounds_after;
  FigureInfo info;            // Of a run's figure.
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
  std::vector<ComparedFigure> figures;
  std::vector<LineChart> charts;
  std::vector<Difference> differences;
  std::vector<AttachmentDiff> attachments;
  Sentences warnings;  // Why the two may not be comparable.
  Change verdict = Change::inconclusive;
  Sentences reasons;
};

inline constexpr double kUsualMargin = 0.05;

// Neither fills in the sides' paths.
Comparison compare(const Summary& before, const Summary& after, double margin);
Comparison compare(const Acceptance& before, const Acceptance& after, double margin);

// Tests the figures as one family.
void judge_changes(std::span<ComparedFigure> figures, double margin);

// "training's mean time together went from 1.24 s to 620 ms: -50% (-53% to -47%), which is better."
std::string sentence_about(const ComparedFigure& figure);
std::string side_text(const Comparison::Side& side);
Grid figures_grid(const Comparison& comparison);
// The margin and the method; then why figures are inconclusive, each reason once.
Sentences figure_notes(const Comparison& comparison);
std::optional<Grid> differences_grid(const Comparison& comparison);
std::string comparison_to_text(const Comparison& comparison);
std::string comparison_to_json(const Comparison& comparison);

}  // namespace crosstalk::analysis
