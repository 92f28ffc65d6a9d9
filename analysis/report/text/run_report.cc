#include "analysis/report/text/run_report.h"

#include <fmt/core.h>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/text/run_text.h"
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
    text += paragraph("INCOMPLETE, " + shortfall_of(summary), 0);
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

}  // namespace

std::string summary_to_text(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::string text = heading(summary);
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const WorkloadSummary& own = summary.workloads[index];
    text += fmt::format("\n{}: {}\n{}{}", workload.name, describe(workload),
                        workload_table(workload, own.metrics).text(),
                        paragraphs(workload_notes(plan, workload, own)));
    text += table_text(workload.name + ", rail by rail", rails_table(workload, own.metrics));
    text += table_text(uplinks_title(workload, own), worst_uplinks(plan, own));
  }
  text += table_text("Drops by class", drops_by_class(summary));
  text += table_text(kTroubledPortsTitle, troubled_ports(summary.ports));
  if (const std::string clocks = clocks_note(summary); !clocks.empty()) {
    text += "\n" + paragraph(clocks, 0);
  }
  text += findings_text(summary.findings) + list_text("Topology", fabric_notes(plan)) +
          list_text("Missing evidence", summary.missing_evidence) +
          list_text("Warnings", summary.run.warnings) + checks_text(summary);
  return text + fmt::format("\nVerdict: {}\n", name_of(summary.verdict)) +
         paragraphs(reasons_of(summary)) + paragraphs(summary.scope.sentences());
}

}  // namespace crosstalk::analysis
