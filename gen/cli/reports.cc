// The commands that print or export one stored result: report and schema.

#include <unistd.h>

#include <filesystem>
#include <iostream>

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
#include "gen/cli/stored_results.h"

namespace crosstalk::cli {
namespace {

// A text collector reads the same file every night, and must never see it half written. So this is
// the one output that replaces an earlier one, though no other file.
bool holds_metrics(const std::optional<std::string>& path) {
  return path && *path != "-" &&
         read_first_line(*path).value_or("").starts_with(analysis::kExpositionStart);
}

void write_metrics_if_requested(const std::optional<std::string>& path, const auto& results) {
  if (!path) {
    return;
  }
  const std::string text =
      analysis::result_metrics(results).families_text() + std::string(analysis::kExpositionEnd);
  if (*path == "-") {
    std::cout << text;
    return;
  }
  const std::string temporary = fmt::format("{}.{}", *path, ::getpid());
  controller::write_new_file(temporary, text, controller::kReadableByAll);
  std::filesystem::rename(temporary, *path);
  std::cerr << fmt::format("Wrote {}\n", printable(*path));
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
  write_metrics_if_requested(flags.open_metrics, acceptance);
  if (prints_report) {
    std::cout << (flags.json ? acceptance_to_json(acceptance) : acceptance_to_text(acceptance));
  }
  return status_of(acceptance.state, acceptance.verdict());
}

ExitStatus report_flow_run(const std::string& path, const ReportFlags& flags, bool prints_report) {
  if (flags.trace || flags.samples || flags.csv || flags.junit || flags.open_metrics) {
    fail(
        "{} has only totals for each flow, so it has only --json and --html; name the acceptance "
        "test's folder for --csv, --junit and --openmetrics",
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

}  // namespace

ExitStatus report(const ReportFlags& flags) {
  const StoredResults stored = find_stored(flags.run);
  const bool prints_report = prepare_outputs(
      flags.json, {flags.html, flags.csv, flags.samples, flags.junit, flags.trace,
                   holds_metrics(flags.open_metrics) ? std::nullopt : flags.open_metrics});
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
  write_metrics_if_requested(flags.open_metrics, summary);
  if (prints_report) {
    std::cout << (flags.json ? summary_to_json(summary) : summary_to_text(summary, flags.verbose));
  }
  return status_of(summary.run.state, summary.verdict);
}

ExitStatus write_schema(const std::optional<std::string>& path) {
  return write_file_or_stdout(path, embedded::summary_schema(), controller::kReadableByAll,
                              "It describes summary.json.");
}

}  // namespace crosstalk::cli
