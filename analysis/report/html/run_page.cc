#include <fmt/core.h>

#include <algorithm>

#include "analysis/narration.h"
#include "analysis/prose.h"
#include "analysis/report/page.h"
#include "analysis/report/pages.h"
#include "analysis/report/run_timeline.h"
#include "core/description.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

void add_verdict(const Summary& summary, Page& page) {
  Sentences reasons = reasons_of(summary);
  std::string_view word = summary.verdict == Verdict::none ? "measured" : name_of(summary.verdict);
  if (!summary.complete()) {
    word = "partial";
    reasons.insert(reasons.begin(),
                   fmt::format("The run did not finish. It ended {}.", shortfall_of(summary)));
  }
  std::ranges::move(headlines_of(summary), std::back_inserter(reasons));
  if (!summary.findings.empty()) {
    reasons.push_back(
        fmt::format("The chief finding: {}.", in_plain_words(summary.findings.front())));
  }
  std::ranges::move(summary.scope.sentences(), std::back_inserter(reasons));
  page.verdict(word, reasons);
}

std::optional<Grid> checks_grid(const Summary& summary) {
  Grid grid(3);
  grid.add_row({"verdict", "check", "figure"});
  for (const auto& [check, figure, judgement] : summary.checks) {
    grid.add_row(
        {std::string(name_of(judgement.verdict)), check,
         measured_text(figure) + (judgement.reason.empty() ? "" : "; " + judgement.reason)});
  }
  return summary.checks.empty() ? std::nullopt : std::optional(grid);
}

void add_workloads(const Summary& summary, Page& page) {
  const Plan& plan = summary.run.plan;
  page.section("Times, alone and together");
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const WorkloadSummary& own = summary.workloads[index];
    page.subsection(workload.name + ": " + describe(workload));
    page.table(workload_grid(workload, own.figures));
    if (index < kMostWorkloadsDrawn) {
      page.chart(tail_chart(workload.name, {tail_line("alone", own.spread.alone),
                                            tail_line("together", own.spread.together)}));
    }
    page.notes(workload_notes(plan, workload, own));
    if (const auto rails = rails_grid(workload, own.figures)) {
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
    // Those alone come first, and may be many.
    if (&load - summary.loads.data() < 2 || &load == &summary.loads.back()) {
      page.chart(load);
    }
  }
  for (std::size_t index = 0; const WorkloadSummary& own : summary.workloads) {
    if (const auto grid = worst_uplinks(plan, own)) {
      page.subsection(uplinks_title(plan.workloads[index], own));
      page.table(*grid);
    }
    ++index;
  }
  page.list("Topology", fabric_notes(plan));
}

// Columns by name, in the order in which they are first met.
std::size_t place_of(const std::string& name, std::vector<std::string>& names) {
  const std::size_t place = std::ranges::find(names, name) - names.begin();
  if (place == names.size()) {
    names.push_back(name);
  }
  return place;
}

HeatMap times_by_rank(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  HeatMap map{
      "Each host's mean time, where 1× is the median host's alone. For an RDMA collective, it is "
      "the time of the messages that the host sends. Darker is slower.",
      Unit::ratio, 1, 2};
  for (std::size_t index = 0; index < std::min(plan.workloads.size(), kMostWorkloadsDrawn);
       ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    const Spread& spread = summary.workloads[index].spread;
    std::vector<double> usual =
        (spread.alone.rank_means.empty() ? spread.together : spread.alone).rank_means;
    std::erase(usual, 0.0);
    std::ranges::sort(usual);
    for (const auto& [condition, means] : {std::pair{" alone", spread.alone.rank_means},
                                           {" together", spread.together.rank_means}}) {
      for (std::size_t rank = 0; rank < means.size() && !usual.empty(); ++rank) {
        if (means[rank] > 0) {
          map.cells.push_back({place_of(workload.name + condition, map.rows),
                               place_of(rank_name(plan, workload.ranks[rank]), map.columns),
                               means[rank] / usual[usual.size() / 2]});
        }
      }
    }
  }
  return map;
}

// The darkest cells, whose labels a wide map may have no room for.
std::optional<Grid> slowest_of(const HeatMap& map) {
  constexpr std::size_t kFewColumns = 12;
  constexpr std::size_t kListed = 5;
  if (map.columns.size() <= kFewColumns) {
    return std::nullopt;
  }
  std::vector<HeatMap::Cell> cells = map.cells;
  std::ranges::stable_sort(cells, std::greater{}, &HeatMap::Cell::value);
  Grid grid(2);
  grid.add_row({"slowest", "in", "time over the median's"});
  for (const HeatMap::Cell& each : std::span{cells}.first(kListed)) {
    grid.add_row(
        {map.columns[each.column], map.rows[each.row], quantity_text(each.value, map.unit)});
  }
  return grid;
}

void add_repetition(const RunHeader& run, Page& page) {
  if (run.command.empty()) {
    return;
  }
  page.section("To repeat this run");
  page.listing(run.command);
  page.paragraph("Its scenario:");
  page.listing(run.scenario);
  for (const NamedText& attachment : run.attachments) {
    page.paragraph(fmt::format("Kept in run.db, and not shown here: {}, of {}.", attachment.name,
                               format_size(attachment.text.size())));
  }
}

}  // namespace

std::optional<Grid> inventory_grid(std::span<const Fact> facts) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> places;
  for (const auto& [what, where, value] : facts) {
    places[{what, value}].push_back(where);
  }
  Grid grid(3);
  grid.add_row({"", "value", "on"});
  for (const auto& [fact, where] : places) {
    grid.add_row({fact.first, fact.second, list_briefly(where)});
  }
  return facts.empty() ? std::nullopt : std::optional(grid);
}

std::string page_of(const StoredRun& run, const Summary& summary) {
  const Plan& plan = summary.run.plan;
  Page page(plan.name,
            fmt::format("A run on {}, begun {}.", extent_of(plan), summary.run.started_at));
  add_verdict(summary, page);
  if (is_emulated(plan)) {
    page.notice(kEmulated);
  }
  if (!summary.run.note.empty()) {
    page.paragraph("Note: " + summary.run.note);
  }
  page.table("Checks", checks_grid(summary));
  add_workloads(summary, page);
  if (const TimelineChart timeline = timeline_of(run); !timeline.phases.empty()) {
    page.section("Timeline");
    page.chart(timeline);
    page.paragraph(clocks_note(summary));
  }
  if (const HeatMap map = times_by_rank(summary); !map.cells.empty()) {
    page.section("Host by host");
    page.chart(map);
    if (const auto slowest = slowest_of(map)) {
      page.table(*slowest);
    }
  }
  add_fabric(summary, page);
  page.findings("Findings", summary.findings);
  page.table("Drops by class", drops_by_class(summary));
  page.table(kTroubledPortsTitle, troubled_ports(summary.ports));
  page.list("Missing evidence", summary.missing_evidence);
  page.list("Warnings", summary.run.warnings);
  page.table("Inventory", inventory_grid(inventory_of(summary.run)));
  add_repetition(summary.run, page);
  return page.html();
}

}  // namespace crosstalk::analysis
