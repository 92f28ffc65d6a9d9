// The commands that work on stored results and need no agents: report, compare and schema.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "analysis/report/export/acceptance_json.h"
#include "analysis/report/export/exports.h"
#include "analysis/report/export/flow_run_json.h"
#include "analysis/report/export/summary_json.h"
#include "analysis/report/html/embedded.h"
#include "analysis/report/html/pages.h"
#include "analysis/report/text/run_report.h"
#include "analysis/studies/accept/flow_run_text.h"
#include "analysis/verdict/summary.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/cli/common.h"

namespace crosstalk::cli {
namespace {

namespace fs = std::filesystem;

struct StoredResults {
  std::string path;

  bool is_acceptance() const { return fs::path(path).filename() == controller::kAcceptanceName; }
  bool is_flow_run() const { return fs::path(path).filename() == controller::kFlowsName; }
};

// `path_given` is either a results folder, or the run.db, accept.json or flows.json inside one.
StoredResults find_stored(const std::string& path_given) {
  std::error_code error;
  const fs::path path(path_given);
  if (fs::is_regular_file(path, error)) {
    return {path_given};
  }
  for (const std::string_view name :
       {controller::kDatabaseName, controller::kAcceptanceName, controller::kFlowsName}) {
    if (fs::is_regular_file(path / name, error)) {
      return {path / name};
    }
  }
  if (fs::exists(path / controller::kBudgetName, error)) {
    fail("{} holds a budget; open its report.html, or name one of the runs within it",
         printable(path_given));
  }
  fail("there is no {}; name a folder that `crosstalk run` or `crosstalk accept` wrote",
       printable((path / controller::kDatabaseName).string()));
}

// Checks that every output can be written. Returns whether standard output is still free for the
// text or JSON report.
bool prepare_outputs(bool json, std::initializer_list<std::optional<std::string>> paths) {
  const auto on_standard_output = std::ranges::count(paths, "-");
  if (on_standard_output + (json ? 1 : 0) > 1) {
    fail("only one result can go to standard output; name a file for the others");
  }
  std::ranges::for_each(paths, require_new_file);
  return on_standard_output == 0;
}

ExitStatus report_acceptance(const std::string& path, const ReportFlags& flags,
                             bool prints_report) {
  if (flags.trace || flags.samples) {
    fail(
        "--samples and --trace need a single run; name one of the run folders inside the "
        "acceptance test's folder");
  }
  const analysis::Acceptance acceptance = read_acceptance(path);
  write_if_requested(flags.html, [&](std::ostream& out) { out << analysis::page_of(acceptance); });
  write_if_requested(flags.csv, [&](std::ostream& out) { analysis::write_csv(acceptance, out); });
  write_if_requested(flags.junit,
                     [&](std::ostream& out) { analysis::write_junit(acceptance, out); });
  if (prints_report) {
    std::cout << (flags.json ? acceptance_to_json(acceptance) : acceptance_to_text(acceptance));
  }
  return status_of(acceptance.state, acceptance.verdict());
}

ExitStatus report_flow_run(const std::string& path, const ReportFlags& flags, bool prints_report) {
  if (flags.trace || flags.samples || flags.csv || flags.junit) {
    fail(
        "{} has only totals for each flow, so it has no --samples, --trace, --csv or --junit; use "
        "--json or --html, or name the acceptance test's folder for --csv and --junit",
        printable(path));
  }
  const analysis::FlowRun run =
      analysis::flow_run_from_json(controller::read_results_file(path), path);
  write_if_requested(flags.html, [&](std::ostream& out) { out << analysis::page_of(run, {}); });
  if (prints_report) {
    std::cout << (flags.json ? flow_run_to_json(run) : flow_run_to_text(run));
  }
  return ExitStatus::success;
}

analysis::Comparison compare_stored(const CompareFlags& flags, double margin) {
  const StoredResults before = find_stored(flags.before);
  const StoredResults after = find_stored(flags.after);
  if (before.is_flow_run() || after.is_flow_run()) {
    fail("{} is one run of flows in an acceptance test; compare the two tests' folders instead",
         printable(before.is_flow_run() ? flags.before : flags.after));
  }
  if (before.is_acceptance() != after.is_acceptance()) {
    fail(
        "cannot compare an acceptance test with a single run; name two runs, or two acceptance "
        "tests");
  }
  if (before.is_acceptance()) {
    return analysis::compare(read_acceptance(before.path), read_acceptance(after.path), margin);
  }
  return analysis::compare(analysis::summarize(analysis::StoredRun(before.path)),
                           analysis::summarize(analysis::StoredRun(after.path)), margin);
}

}  // namespace

ExitStatus report(const ReportFlags& flags) {
  const StoredResults stored = find_stored(flags.run);
  const bool prints_report =
      prepare_outputs(flags.json, {flags.html, flags.csv, flags.samples, flags.junit, flags.trace});
  if (stored.is_flow_run()) {
    return report_flow_run(stored.path, flags, prints_report);
  }
  if (stored.is_acceptance()) {
    return report_acceptance(stored.path, flags, prints_report);
  }
  const analysis::StoredRun run(stored.path);
  const analysis::Summary summary = analysis::summarize(run);
  write_if_requested(flags.html,
                     [&](std::ostream& out) { out << analysis::page_of(run, summary); });
  write_if_requested(flags.csv, [&](std::ostream& out) { analysis::write_csv(summary, out); });
  write_if_requested(flags.samples,
                     [&](std::ostream& out) { analysis::write_samples_csv(run, out); });
  write_if_requested(flags.junit, [&](std::ostream& out) { analysis::write_junit(summary, out); });
  write_if_requested(flags.trace, [&](std::ostream& out) { analysis::write_trace(run, out); });
  if (prints_report) {
    std::cout << (flags.json ? summary_to_json(summary) : summary_to_text(summary, flags.verbose));
  }
  return status_of(summary.run.state, summary.verdict);
}

ExitStatus compare(const CompareFlags& flags) {
  double margin = analysis::kDefaultMargin;
  scenario::Problems problems;
  if (const auto& text = flags.margin) {
    problems.attempt({"--margin"}, "", [&] { margin = parse_share(text.value_or("")); });
  }
  problems.throw_if_any();
  const bool prints_report = prepare_outputs(flags.json, {flags.html});
  analysis::Comparison comparison = compare_stored(flags, margin);
  comparison.before.path = flags.before;
  comparison.after.path = flags.after;
  if (prints_report) {
    std::cout << (flags.json ? comparison_to_json(comparison) : comparison_to_text(comparison))
              << std::flush;
  }
  write_if_requested(flags.html, [&](std::ostream& out) { out << analysis::page_of(comparison); });
  if (comparison.verdict == analysis::Change::inconclusive) {
    return ExitStatus::inconclusive;
  }
  return comparison.verdict == analysis::Change::worse ? ExitStatus::failed : ExitStatus::success;
}

ExitStatus write_schema(const std::optional<std::string>& path) {
  return write_file_or_stdout(path, embedded::summary_schema(), controller::kReadableByAll,
                              "It describes summary.json.");
}

}  // namespace crosstalk::cli
