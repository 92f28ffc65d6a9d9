// The page of a matrix, or of more than two runs that are compared.

#include <fmt/core.h>

#include <algorithm>

#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "analysis/report/html/run_timeline.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// Plots the first workload against another.
ScatterChart cost_against(const Matrix& matrix, const WorkloadPlan& other) {
  const std::string first = matrix.workloads().front().name;
  ScatterChart chart{fmt::format("What each setting costs {} and {}, with 95% intervals. Lower and "
                                 "further left is better. "
                                 "A filled mark is a setting that no other beats.",
                                 first, other.name),
                     "slowdown of " + other.name, "slowdown of " + first};
  for (const MatrixCell& cell : matrix.cells) {
    const ScatterChart::Point point{cell.name, cell.cost_to(other.name), cell.cost_to(first),
                                    cell.is_unbeaten()};
    if (point.x.value && point.y.value && point.x.unit == Unit::ratio) {
      chart.points.push_back(point);
    }
  }
  return chart;
}

std::string matrix_subtitle(const Matrix& matrix) {
  const auto first = std::ranges::find_if(
      matrix.cells, [](const MatrixCell& cell) { return cell.summary.has_value(); });
  std::string text = count_of(matrix.cells.size(), "setting");
  if (const auto& summary = first != matrix.cells.end() ? first->summary : std::nullopt) {
    text +=
        fmt::format(", on {}, started {}", extent_of(summary->run.plan), summary->run.started_at);
  }
  return text + ".";
}

}  // namespace

std::string page_of(const Matrix& matrix, std::span<const Comparison> with_first) {
  Page page(matrix.name, matrix_subtitle(matrix));
  const std::string_view word =
      matrix.verdict() == Verdict::none ? "measured" : name_of(matrix.verdict());
  page.verdict(matrix.state == RunState::complete ? word : "partial", matrix_conclusion(matrix),
               Sentences{matrix_advice(matrix)});
  if (matrix.is_emulated()) {
    page.notice(kEmulated);
  }
  page.section("The settings");
  page.table_with_runs(matrix_table(matrix, true), "");
  const std::span<const WorkloadPlan> workloads = matrix.workloads();
  for (std::size_t index = 1; index < std::min(workloads.size(), kMaxWorkloadsDrawn); ++index) {
    page.chart(cost_against(matrix, workloads[index]));
  }
  for (const HeatMap& map : matrix_heat_maps(matrix)) {
    page.chart(map);
  }
  page.paragraph(matrix_method(matrix));
  page.table("Checks", matrix_checks_table(matrix));
  page.list("Compared with the first run", headlines_with_first(with_first));
  if (!matrix.command.empty()) {
    page.section("To repeat this matrix");
    page.listing(matrix.command);
  }
  return page.html();
}

}  // namespace crosstalk::analysis
