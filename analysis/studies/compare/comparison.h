#pragma once

#include <string>
#include <vector>

#include "analysis/format/text_format.h"
#include "analysis/metrics/charts.h"
#include "analysis/metrics/metric_definition.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/compare/run_metadata.h"
#include "core/util/enum_names.h"

// Compares two runs, or two acceptance tests, to tell whether a change to the fabric helped.
// compare() tests each metric's values in the rounds for a significant change, and the other
// functions format the result.

namespace crosstalk::analysis {

// When changes are combined, the later enumerator wins.
CROSSTALK_NAMED_ENUM(Change, same, inconclusive, better, worse)

struct ComparedMetric {
  std::string subject;  // The name of a workload or of an acceptance test.
  std::string path;
  std::string title;  // Such as "mean time together".
  Unit unit = Unit::micros;
  bool decides = false;  // Whether it counts towards the overall verdict.
  Metric before;
  Metric after;
  std::vector<double> rounds_before;
  std::vector<double> rounds_after;
  MetricInfo info;  // Set only when runs are compared.
  // The subject alone describes it, as an acceptance test's title does.
  bool subject_is_title = false;
  Better better = Better::lower;

  double weight = 1;  // Its share of the significance level, relative to the other metrics.

  // The value of `after` divided by that of `before`, if the metric was tested. Unless the change
  // is `same`, the interval is widened for the number of tests, so that it agrees with the verdict.
  Metric ratio{.kind = Metric::Kind::slowdown};
  std::optional<double> p_value;  // Adjusted by Holm's correction.
  Change change = Change::inconclusive;
  // Why the change is inconclusive. If this is set before judge_changes(), the metric is not
  // tested.
  std::string reason;
  // For an inconclusive change: about how many rounds on each side would settle it.
  std::optional<std::size_t> rounds_needed;
};

struct Comparison {
  struct Side {
    std::string path;
    std::string name;
    std::string started_at;
    std::string note;
    Verdict verdict = Verdict::none;
    std::vector<Finding> findings;
    Scope scope;
    std::string link;  // The folder of its page, relative to the comparison's. It may be empty.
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
  // These hold names of workloads. The verdict follows only the collectives, and these cover all.
  std::vector<std::string> gained;
  std::vector<std::string> lost;
  std::vector<std::string> probably_lost;  // Their loss is significant only without correction.
  std::vector<std::string> starved;        // In the second run.
  Sentences check_changes;

  bool is_trade_off() const { return !gained.empty() && !(lost.empty() && probably_lost.empty()); }
};

// A change smaller than this fraction does not count as better or worse.
inline constexpr double kDefaultMargin = 0.05;

// The caller must fill in Side::path and Side::link.
Comparison compare(const Summary& before, const Summary& after, double margin);
Comparison compare(const Acceptance& before, const Acceptance& after, double margin);

// Tests each metric for a change, with a correction for the number of tests.
void judge_changes(std::span<ComparedMetric> metrics, double margin);

// Returns a sentence that gives the metric's two values, the change and the verdict.
std::string sentence_about(const ComparedMetric& metric);
// For example, "trade-off: better for training, and worse for etl; etl is starved".
std::string headline_of(const Comparison& comparison);
// The reasons for the verdict, the checks that changed, and what would settle an open question.
Sentences explanation_of(const Comparison& comparison);
// Returns a percentage such as "-48%", or a factor such as "≥9.52×".
std::string change_text(const Metric& ratio);
std::string side_text(const Comparison::Side& side);
Table metrics_table(const Comparison& comparison);
// Returns a note on the margin and the method, and then each reason why metrics are inconclusive.
Sentences metric_notes(const Comparison& comparison);
std::optional<Table> differences_table(const Comparison& comparison);
std::string comparison_to_text(const Comparison& comparison);

}  // namespace crosstalk::analysis
