// The commands that set stored results side by side: compare and trend.

#include <filesystem>
#include <iostream>
#include <set>

#include "analysis/report/export/comparison_json.h"
#include "analysis/report/html/pages.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/cli/stored_results.h"

namespace crosstalk::cli {
namespace {

// They are all runs, or all acceptance tests.
std::vector<StoredResults> find_results_of_one_kind(std::span<const std::string> paths) {
  std::vector<StoredResults> all;
  for (const std::string& path : paths) {
    if (all.emplace_back(find_stored(path)).is_flow_run()) {
      fail("{} is one run of flows in an acceptance test; name the tests' folders instead",
           printable(path));
    }
    if (all.back().is_acceptance() != all.front().is_acceptance()) {
      fail(
          "cannot compare an acceptance test with a single run; name only runs, or only acceptance "
          "tests");
    }
  }
  return all;
}

analysis::Summary summary_of(const StoredResults& stored) {
  return analysis::summarize(analysis::StoredRun(stored.path));
}

ExitStatus status_of_change(analysis::Change change) {
  if (change == analysis::Change::inconclusive) {
    return ExitStatus::inconclusive;
  }
  return change == analysis::Change::worse ? ExitStatus::failed : ExitStatus::success;
}

ExitStatus compare_two(const CompareFlags& flags, std::span<const StoredResults> stored,
                       double margin, bool prints_report) {
  analysis::Comparison comparison =
      stored[0].is_acceptance()
          ? analysis::compare(read_acceptance(stored[0].path), read_acceptance(stored[1].path),
                              margin)
          : analysis::compare(summary_of(stored[0]), summary_of(stored[1]), margin);
  for (std::size_t index = 0;
       analysis::Comparison::Side * side : {&comparison.before, &comparison.after}) {
    side->path = flags.runs[index];
    side->link = stored[index++].link_from(flags.html);
  }
  if (prints_report) {
    std::cout << (flags.json ? comparison_to_json(comparison) : comparison_to_text(comparison))
              << std::flush;
  }
  write_if_requested(flags.html, [&](std::ostream& out) { out << analysis::page_of(comparison); });
  return status_of_change(comparison.verdict);
}

ExitStatus compare_many(const CompareFlags& flags, std::span<const StoredResults> stored,
                        double margin, bool prints_report) {
  if (stored[0].is_acceptance() || stored.size() > analysis::kMaxMatrixCells) {
    fail(
        "compare takes two acceptance tests, or up to {} runs; use `crosstalk trend` for a longer "
        "series",
        analysis::kMaxMatrixCells);
  }
  const analysis::Summary first = summary_of(stored[0]);
  analysis::Matrix matrix{.name = first.run.plan.name, .margin = margin};
  std::vector<analysis::Comparison> with_first;
  ExitStatus status = ExitStatus::success;
  for (std::size_t index = 0; const std::string& path : flags.runs) {
    const analysis::Summary summary = index == 0 ? first : summary_of(stored[index]);
    matrix.cells.push_back({.name = path,
                            .path = path,
                            .link = stored[index].link_from(flags.html),
                            .summary = summary});
    if (index++ > 0) {
      analysis::Comparison& comparison =
          with_first.emplace_back(analysis::compare(first, summary, margin));
      comparison.before.path = flags.runs[0];
      comparison.after.path = path;
      if (status != ExitStatus::failed &&
          status_of_change(comparison.verdict) != ExitStatus::success) {
        status = status_of_change(comparison.verdict);
      }
    }
  }
  analysis::judge_matrix(matrix);
  if (prints_report) {
    std::cout << (flags.json ? matrix_to_json(matrix, with_first)
                             : matrix_to_text(matrix, with_first))
              << std::flush;
  }
  write_if_requested(flags.html,
                     [&](std::ostream& out) { out << analysis::page_of(matrix, with_first); });
  return status;
}

}  // namespace

ExitStatus compare(const CompareFlags& flags) {
  const double margin = margin_of(flags.margin);
  const bool prints_report = prepare_outputs(flags.json, {flags.html});
  const std::vector<StoredResults> stored = find_results_of_one_kind(flags.runs);
  return (stored.size() == 2 ? compare_two : compare_many)(flags, stored, margin, prints_report);
}

ExitStatus show_trend(const CompareFlags& flags) {
  const double margin = margin_of(flags.margin);
  const bool prints_report = prepare_outputs(flags.json, {flags.html});
  std::vector<analysis::TrendRun> runs;
  std::set<std::filesystem::path> seen;
  for (std::size_t index = 0; const StoredResults& stored : find_results_of_one_kind(flags.runs)) {
    const std::string& path = flags.runs[index++];
    // A link such as runs/latest must not count a run twice.
    if (seen.insert(std::filesystem::canonical(stored.path)).second) {
      runs.push_back(stored.is_acceptance() ? trend_run_of(read_acceptance(stored.path))
                                            : trend_run_of(summary_of(stored)));
      runs.back().path = path;
      runs.back().link = stored.link_from(flags.html);
    }
  }
  const analysis::Trend trend = find_trend(std::move(runs), margin);
  if (prints_report) {
    std::cout << (flags.json ? trend_to_json(trend) : trend_to_text(trend)) << std::flush;
  }
  write_if_requested(flags.html, [&](std::ostream& out) { out << analysis::page_of(trend); });
  if (trend.state == analysis::TrendState::inconclusive) {
    return ExitStatus::inconclusive;
  }
  return trend.state == analysis::TrendState::regressed ? ExitStatus::failed : ExitStatus::success;
}

}  // namespace crosstalk::cli
