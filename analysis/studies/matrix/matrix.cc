#include "analysis/studies/matrix/matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/studies/compare/comparable.h"
#include "core/model/volumes.h"

namespace crosstalk::analysis {
namespace {

constexpr const char* kSlowdownPath = "slowdown.mean";
constexpr const char* kTogetherPath = "together.time_us.mean";
constexpr const char* kAlonePath = "alone.time_us.mean";

const char* cost_path_of(const Metrics& metrics) {
  for (const char* path : {kSlowdownPath, kTogetherPath}) {
    if (metrics.find(path) != nullptr) {
      return path;
    }
  }
  return kAlonePath;
}

// A lighter load is no better setting, so only cells with the same load compete.
std::string offered_load_of(const Plan& plan) {
  std::string load;
  for (const WorkloadPlan& workload : plan.workloads) {
    load += fmt::format("{} {};", workload.name, work_of(workload));
    if (const ShuffleSpec* spec = workload.shuffle()) {
      load += fmt::format("{} {};", spec->every.value_or(0ns).count(), sender_count(workload));
    }
  }
  return load;
}

// A slowdown cancels drift, but misleads if the setting also changes the time alone.
ComparedMetric cost_comparison(const WorkloadSummary& first, const WorkloadSummary& second,
                               double margin) {
  const char* path = cost_path_of(first.metrics);
  const std::vector<double> alone_first = first.distribution.rounds_of(kAlonePath);
  const std::vector<double> alone_second = second.distribution.rounds_of(kAlonePath);
  if (path == kSlowdownPath && std::min(alone_first.size(), alone_second.size()) > 1) {
    const auto [ratio, p_value] = contrast(alone_first, alone_second);
    if (p_value < kSignificanceLevel && std::abs(std::log(ratio.value)) > std::log1p(margin)) {
      path = kTogetherPath;
    }
  }
  const Metric* other = second.metrics.find(path);
  ComparedMetric metric{.path = path,
                        .title = path == kSlowdownPath ? "mean slowdown" : "mean time",
                        .unit = first.metrics.at(path).unit,
                        .before = first.metrics.at(path),
                        .after = other != nullptr ? *other : Metric{},
                        .rounds_before = first.distribution.rounds_of(path),
                        .rounds_after = second.distribution.rounds_of(path)};
  metric.reason = metric.before.value && metric.after.value ? "" : "it was not measured";
  return metric;
}

// Whether the second cell of these tests beats the first, or the reverse.
bool shows_a_win(std::span<const CellTest> tests, bool of_second, double margin) {
  const Change win = of_second ? Change::better : Change::worse;
  const auto is_no_loss = [&](const CellTest& test) {
    const Metric& ratio = test.metric.ratio;
    return ratio.value &&
           ratio.bound != (of_second ? Metric::Bound::at_least : Metric::Bound::at_most) &&
           (of_second ? *ratio.value : 1 / *ratio.value) <= 1 + margin;
  };
  return std::ranges::all_of(tests, is_no_loss) &&
         std::ranges::any_of(tests,
                             [&](const CellTest& test) { return test.metric.change == win; });
}

void find_winner(std::span<const CellTest> tests, Matrix& matrix) {
  MatrixCell& first = matrix.cells[tests.front().first];
  MatrixCell& second = matrix.cells[tests.front().second];
  if (std::ranges::all_of(tests,
                          [](const CellTest& test) { return test.metric.p_value.has_value(); })) {
    first.has_rivals = second.has_rivals = true;
  }
  if (second.unproven.empty() && shows_a_win(tests, true, matrix.margin)) {
    first.beaten_by.push_back(second.name);
  } else if (first.unproven.empty() && shows_a_win(tests, false, matrix.margin)) {
    second.beaten_by.push_back(first.name);
  }
}

}  // namespace

Metric MatrixCell::cost_to(const std::string& workload) const {
  for (std::size_t index = 0; summary && index < summary->workloads.size(); ++index) {
    if (const Metrics& metrics = summary->workloads[index].metrics;
        summary->run.plan.workloads[index].name == workload) {
      return metrics.at(cost_path_of(metrics));
    }
  }
  return {};
}

Verdict Matrix::verdict() const {
  Verdict best = Verdict::fail;
  for (const MatrixCell& cell : cells) {
    best = std::min(best, cell.summary ? cell.summary->verdict : Verdict::inconclusive);
  }
  return best;
}

bool Matrix::is_emulated() const {
  return std::ranges::any_of(cells, [](const MatrixCell& cell) {
    return cell.summary && crosstalk::is_emulated(cell.summary->run.plan);
  });
}

std::span<const WorkloadPlan> Matrix::workloads() const {
  for (const MatrixCell& cell : cells) {
    if (cell.summary) {
      return cell.summary->run.plan.workloads;
    }
  }
  return {};
}

void judge_matrix(Matrix& matrix) {
  std::vector<ComparedMetric> metrics;
  std::vector<std::pair<std::size_t, const Summary*>> earlier;
  for (std::size_t second = 0; second < matrix.cells.size(); ++second) {
    MatrixCell& cell = matrix.cells[second];
    if (!cell.summary) {
      continue;
    }
    const Summary& summary = *cell.summary;
    const Plan& plan = summary.run.plan;
    cell.unproven = why_figures_are_unproven(summary);
    for (const std::uint32_t index : all_workloads(plan)) {
      if (is_starved(summary.workloads[index].metrics)) {
        cell.starved.push_back(plan.workloads[index].name);
      }
    }
    for (const auto& [first, other] : earlier) {
      if (offered_load_of(other->run.plan) != offered_load_of(plan)) {
        continue;
      }
      for (const std::uint32_t index : all_workloads(plan)) {
        matrix.tests.push_back({first, second});
        metrics.push_back(
            cost_comparison(other->workloads[index], summary.workloads[index], matrix.margin));
        metrics.back().subject = plan.workloads[index].name;
      }
    }
    earlier.emplace_back(second, &summary);
  }
  judge_changes(metrics, matrix.margin);
  for (std::size_t index = 0; index < metrics.size(); ++index) {
    matrix.tests[index].metric = std::move(metrics[index]);
  }
  for (auto first = matrix.tests.begin(); first != matrix.tests.end();) {
    const auto end = std::find_if(first, matrix.tests.end(), [&](const CellTest& test) {
      return test.first != first->first || test.second != first->second;
    });
    find_winner({first, end}, matrix);
    first = end;
  }
}

}  // namespace crosstalk::analysis
