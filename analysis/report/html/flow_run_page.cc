// The page of one run of steady flows in an acceptance test.

#include <fmt/core.h>

#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "analysis/report/html/result_tables.h"
#include "analysis/studies/accept/flow_run_text.h"

namespace crosstalk::analysis {

std::string page_of(const FlowRun& run, std::span<const TestResult> judged) {
  Page page(run.name, fmt::format("{}, started {}.", extent_of(run), run.started_at));
  add_judgement(judged, page);
  if (run.emulated) {
    page.notice(kEmulated);
  }
  page.table("Flows, the worst first", flows_table(run, judged));
  page.table("Ports", flow_ports_table(run));
  page.list("Counters", counter_notes(run));
  page.list("Warnings", run.warnings);
  return page.html();
}

}  // namespace crosstalk::analysis
