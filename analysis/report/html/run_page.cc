// The page of a single run. The verdict, advice and findings come first, and the details follow.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "analysis/report/html/result_tables.h"
#include "analysis/report/html/run_timeline.h"
#include "analysis/report/text/run_text.h"
#include "analysis/report/text/workload_text.h"
#include "core/model/description.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

void add_verdict(const Summary& summary, Page& page) {
  Sentences reasons = reasons_of(summary);
  std::string_view word = summary.verdict == Verdict::none ? "measured" : name_of(summary.verdict);
  if (!summary.complete()) {
    word = "partial";
    reasons.insert(reasons.begin(), fmt::format("The run did not finish. It ended {}.",
                                                incomplete_run_text(summary)));
  }
  std::ranges::move(headlines_of(summary), std::back_inserter(reasons));
  if (!summary.findings.empty() && summary.likely_cause != 0U) {
    reasons.push_back(fmt::format("Main finding: {}.", title_in_words(summary.findings.front())));
  }
  std::ranges::move(summary.scope.sentences(), std::back_inserter(reasons));
  page.verdict(word, reasons, advice_for(summary));
}

std::optional<Table> checks_table(const Summary& summary) {
  Table table(3);
  table.add_row({"verdict", "check", "result"});
  for (const auto& [check, metric, judgement] : summary.checks) {
    table.add_row(
        {std::string(name_of(judgement.verdict)), check,
         measured_text(metric) + (judgement.reason.empty() ? "" : "; " + judgement.reason)});
  }
  return summary.checks.empty() ? std::nullopt : std::optional(table);
}

void add_workloads(const Summary& summary, Page& page) {
  const Plan& plan = summary.run.plan;
  page.section("Times, alone and together");
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const WorkloadSummary& results = summary.workloads[index];
    page.subsection(workload.name + ": " + describe(workload));
    page.table(workload_table(workload, results.metrics));
    if (index < kMaxWorkloadsDrawn) {
      page.chart(tail_chart(workload.name, {tail_line("alone", results.distribution.alone),
                                            tail_line("together", results.distribution.together)}));
    }
    page.notes(workload_notes(plan, workload, results, NoteOptions{}));
    if (const auto rails = rails_table(workload, results.metrics)) {
      page.table(*rails);
    }
  }
}

void add_fabric(const Summary& summary, Page& page) {
  const Plan& plan = summary.run.plan;
  if (!summary.loads.empty()) {
    page.section("The fabric");
  }
  for (const FabricLoad& load : summary.loads) {
    // There may be many workloads, so draw only the first two alone, and the last entry: together.
    if (&load - summary.loads.data() < 2 || &load == &summary.loads.back()) {
      page.chart(load, load.counted || plan.topology.leaves.size() > 1);
    }
  }
  for (std::size_t index = 0; const WorkloadSummary& results : summary.workloads) {
    if (const auto table = worst_uplinks(plan, results)) {
      page.subsection(uplinks_title(plan.workloads[index], results));
      page.table(*table);
    }
    ++index;
  }
  page.list("Topology", fabric_notes(plan));
}

HeatMap times_by_rank(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  HeatMap map{
      "Each host's mean time, relative to the median host when the workload ran alone. For an RDMA "
      "collective, this is the time of the messages that the host sends. Darker is slower.",
      Unit::ratio, 1, 2};
  for (std::size_t index = 0; index < std::min(plan.workloads.size(), kMaxWorkloadsDrawn);
       ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    const Distribution& distribution = summary.workloads[index].distribution;
    std::vector<double> baseline =
        (distribution.alone.rank_means.empty() ? distribution.together : distribution.alone)
            .rank_means;
    std::erase(baseline, 0.0);
    std::ranges::sort(baseline);
    for (const auto& [phase_suffix, means] : {std::pair{" alone", distribution.alone.rank_means},
                                              {" together", distribution.together.rank_means}}) {
      for (std::size_t rank = 0; rank < means.size() && !baseline.empty(); ++rank) {
        if (means[rank] > 0) {
          map.add(workload.name + phase_suffix, rank_name(plan, workload.ranks[rank]),
                  means[rank] / baseline[baseline.size() / 2]);
        }
      }
    }
  }
  return map;
}

// Lists the slowest cells of a heat map that is too wide to label them.
std::optional<Table> slowest_hosts_table(const HeatMap& map) {
  constexpr std::size_t kMaxLabelledColumns = 12;
  constexpr std::size_t kRowsListed = 5;
  if (map.columns.size() <= kMaxLabelledColumns) {
    return std::nullopt;
  }
  std::vector<HeatMap::Cell> cells = map.cells;
  std::ranges::stable_sort(cells, std::greater{}, &HeatMap::Cell::value);
  Table table(2);
  table.add_row({"slowest hosts", "workload and phase", "time relative to the median"});
  for (const HeatMap::Cell& each : std::span{cells}.first(kRowsListed)) {
    table.add_row(
        {map.columns[each.column], map.rows[each.row], quantity_text(each.value, map.unit)});
  }
  return table;
}

void add_how_to_repeat(const RunHeader& run, Page& page) {
  if (run.command.empty()) {
    return;
  }
  page.section("To repeat this run");
  page.listing(run.command);
  page.paragraph("Its scenario:");
  page.listing(run.scenario);
  for (const NamedText& attachment : run.attachments) {
    page.paragraph(fmt::format("The attachment {} ({}) is stored in run.db, and is not shown here.",
                               attachment.name, format_size(attachment.text.size())));
  }
}

Page titled_run_page(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  return {plan.name,
          fmt::format("A run on {}, started {}.", extent_of(plan), summary.run.started_at)};
}

void add_run_details(const StoredRun& run, const Summary& summary, Page& page) {
  if (is_emulated(summary.run.plan)) {
    page.notice(kEmulated);
  }
  if (!summary.run.note.empty()) {
    page.paragraph("Note: " + summary.run.note);
  }
  page.table("Checks", checks_table(summary));
  page.findings("Findings", summary.findings);
  add_workloads(summary, page);
  if (const TimelineChart timeline = timeline_of(run); !timeline.phases.empty()) {
    page.section("Timeline");
    page.chart(timeline);
    page.paragraph(clocks_note(summary));
  }
  if (const HeatMap map = times_by_rank(summary); !map.cells.empty()) {
    page.section("Host by host");
    page.chart(map);
    if (const auto slowest = slowest_hosts_table(map)) {
      page.table(*slowest);
    }
  }
  add_fabric(summary, page);
  page.table("Drops by class", drops_by_class(summary));
  page.table(kTroubledPortsTitle, troubled_ports(summary.ports));
  for (const std::string& line : pause_legend(summary.ports)) {
    page.paragraph(line);
  }
  page.list("Missing evidence", summary.missing_evidence);
  page.list("Warnings", summary.run.warnings);
  page.table("Inventory", inventory_table(inventory_of(summary.run)));
  add_how_to_repeat(summary.run, page);
}

}  // namespace

std::optional<Table> inventory_table(std::span<const MetadataItem> items) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> places;
  for (const auto& [what, where, value] : items) {
    places[{what, value}].push_back(where);
  }
  Table table(3);
  table.add_row({"", "value", "on"});
  for (const auto& [setting, where] : places) {
    table.add_row({setting.first, setting.second, list_briefly(where)});
  }
  return items.empty() ? std::nullopt : std::optional(table);
}

std::string page_of(const StoredRun& run, const Summary& summary) {
  Page page = titled_run_page(summary);
  add_verdict(summary, page);
  add_run_details(run, summary, page);
  return page.html();
}

std::string page_of(const StoredRun& run, const Summary& summary,
                    std::span<const TestResult> judged) {
  Page page = titled_run_page(summary);
  add_judgement(judged, page);
  if (!summary.complete()) {
    page.notice(fmt::format("The run did not finish. It ended {}.", incomplete_run_text(summary)));
  }
  if (!judged.empty()) {
    page.paragraph(
        "The limits apply to the values above. The figures below are the run's own statistics, "
        "which may differ slightly.");
  }
  add_run_details(run, summary, page);
  return page.html();
}

}  // namespace crosstalk::analysis
