#include "analysis/report/text/run_report.h"

#include <fmt/core.h>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/text/run_text.h"
#include "analysis/report/text/workload_text.h"
#include "core/model/description.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string heading(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::string text = fmt::format("{}: {}\n{}", printable(plan.name), extent_of(plan),
                                 emulated_line(is_emulated(plan)));
  if (!summary.run.note.empty()) {
    text += paragraph("Note: " + summary.run.note, 0);
  }
  if (!summary.complete()) {
    text += paragraph("INCOMPLETE, " + incomplete_run_text(summary), 0);
  }
  const Sentences headlines = headlines_of(summary);
  return text + (headlines.empty() ? "" : "\n") + paragraphs(headlines);
}

std::string checks_text(const Summary& summary) {
  std::string text = summary.checks.empty() ? "" : "\nChecks\n";
  for (const auto& [check, metric, judgement] : summary.checks) {
    text += fmt::format("  {:<12}  {}  ({})\n", name_of(judgement.verdict), printable(check),
                        measured_text(metric));
  }
  return text;
}

std::string workload_text(const Summary& summary, std::size_t index, bool verbose) {
  const Plan& plan = summary.run.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  const WorkloadSummary& results = summary.workloads[index];
  const NoteOptions options{.p99_samples = results.has_p99_check, .headroom = verbose};
  std::string text = fmt::format("\n{}: {}\n{}{}", workload.name, describe(workload),
                                 workload_table(workload, results.metrics).text(),
                                 paragraphs(workload_notes(plan, workload, results, options)));
  if (verbose) {
    text += table_text(workload.name + ", rail by rail", rails_table(workload, results.metrics));
  }
  return text;
}

std::string port_tables_text(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::string text;
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadSummary& results = summary.workloads[index];
    text += table_text(uplinks_title(plan.workloads[index], results), worst_uplinks(plan, results));
  }
  text += table_text("Drops by class", drops_by_class(summary));
  text += table_text(kTroubledPortsTitle, troubled_ports(summary.ports));
  return text + paragraphs(pause_legend(summary.ports));
}

std::string verbose_hint(const Summary& summary) {
  const std::size_t notes = summary.missing_evidence.size();
  return "\n" + paragraph(fmt::format("For more details{}, run `crosstalk report DIR --verbose`.",
                                      notes == 0 ? ""
                                                 : fmt::format(" and {} on missing evidence",
                                                               count_of(notes, "note"))),
                          0);
}

// The main reason shares the first line with the verdict.
std::string verdict_text(const Summary& summary) {
  const Sentences reasons = reasons_of(summary);
  return "\n" +
         paragraph(fmt::format("Verdict: {}. {}", name_of(summary.verdict), reasons.front()), 0) +
         paragraphs(std::span{reasons}.subspan(1)) + paragraphs(summary.scope.sentences());
}

}  // namespace

std::string summary_to_text(const Summary& summary, bool verbose) {
  const Plan& plan = summary.run.plan;
  std::string text = heading(summary);
  for (const std::uint32_t index : all_workloads(plan)) {
    text += workload_text(summary, index, verbose);
  }
  const bool something_is_wrong =
      !summary.findings.empty() || summary.verdict > Verdict::pass || !summary.complete();
  if (verbose || something_is_wrong) {
    text += port_tables_text(summary);
  }
  if (verbose) {
    const std::string clocks = clocks_note(summary);
    text += clocks.empty() ? "" : "\n" + paragraph(clocks, 0);
    text += list_text("Missing evidence", summary.missing_evidence);
  } else {
    text += verbose_hint(summary);
  }
  text += list_text("Topology", fabric_notes(plan));
  text += list_text("Warnings", summary.run.warnings);
  text += findings_text(summary.findings, TopAdvice::omit);
  text += checks_text(summary);
  text += verdict_text(summary);
  return text + list_text("What to do", advice_for(summary));
}

}  // namespace crosstalk::analysis
