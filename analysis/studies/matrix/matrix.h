#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/studies/compare/comparison.h"

// Several runs of one scenario under different settings, from `crosstalk matrix` or from `compare`
// with more than two runs. Fill in the cells, call judge_matrix(), and then format the result.

namespace crosstalk::analysis {

inline constexpr std::size_t kMaxMatrixCells = 100;

struct MatrixCell {
  std::string name;
  std::optional<std::string> fabric;
  std::vector<NamedText> set;      // The varied keys, with their values.
  std::string path;                // The run's folder.
  std::string link;                // The same, relative to the matrix's page. It may be empty.
  std::optional<Summary> summary;  // Unset if no round of it finished.

  // judge_matrix() fills in the rest.
  bool has_rivals = false;  // It was tested against another cell with the same load.
  std::vector<std::string> beaten_by;
  std::vector<std::string> starved;
  std::string unproven;  // Why its figures prove nothing. Such a cell beats no other.

  bool is_unbeaten() const { return has_rivals && beaten_by.empty() && unproven.empty(); }
  // The workload's mean slowdown, or its mean time if the scenario has no slowdowns.
  Metric cost_to(const std::string& workload) const;
};

// One workload's change from the first cell to the second.
struct CellTest {
  std::size_t first = 0;
  std::size_t second = 0;
  ComparedMetric metric;
};

struct Matrix {
  std::string name;
  std::string command;
  double margin = kDefaultMargin;
  std::vector<MatrixCell> cells;
  RunState state = RunState::complete;
  std::string reason;  // Why it is not complete.
  std::vector<CellTest> tests;

  // The best verdict of any cell, because only one setting will be chosen.
  Verdict verdict() const;
  bool is_emulated() const;
  // The workloads of the first cell that has results.
  std::span<const WorkloadPlan> workloads() const;
};

// Tests every pair of cells that have the same load. One beats another if it is significantly
// better for a workload, and measured no more than the margin worse for any.
void judge_matrix(Matrix& matrix);

// One row for each cell. With `with_links`, the last column holds the link to its run.
Table matrix_table(const Matrix& matrix, bool with_links = false);
std::optional<Table> matrix_checks_table(const Matrix& matrix);
// Which settings pass and which are unbeaten, every failure, and the scope.
Sentences matrix_conclusion(const Matrix& matrix);
std::string matrix_advice(const Matrix& matrix);
std::string matrix_method(const Matrix& matrix);
// If two dimensions or more vary, there is a map of the first workload's cost over the last two,
// for each combination of the others.
std::vector<HeatMap> matrix_heat_maps(const Matrix& matrix);
// When `compare` has more than two runs, `with_first` compares each of the others with the first.
Sentences headlines_with_first(std::span<const Comparison> with_first);
std::string matrix_to_text(const Matrix& matrix, std::span<const Comparison> with_first = {});

}  // namespace crosstalk::analysis
