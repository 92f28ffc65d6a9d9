// The pages of a budget search and of a sweep. Each is built around one curve.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "analysis/studies/budget/estimate.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

LineChart slowdown_by_load(const Budget& budget) {
  LineChart chart{"The mean slowdown at each load that was tried, with its 95% interval.",
                  {fmt::format("{}, as a share of its ceiling", budget.workload), Unit::share},
                  {"slowdown", Unit::ratio}};
  // A later run at the same load replaces an earlier one, because it had more rounds.
  std::map<std::string, std::map<double, Metric>> curves;
  for (const BudgetTrial& trial : budget.trials) {
    for (const WorkloadSlowdown& slowed : trial.slowed) {
      curves[slowed.workload][budget.share_of(trial.offered)] = slowed.mean;
    }
  }
  for (const auto& [workload, curve] : curves) {
    LineChart::Line& line = chart.lines.emplace_back(LineChart::Line{workload});
    for (const auto& [share, slowdown] : curve) {
      if (slowdown.value) {
        line.points.push_back({share, *slowdown.value, slowdown.interval});
      }
    }
  }
  chart.rules = {{"no slowdown", 1},
                 {"15% rule", kSafeBelow, true},
                 {"35% rule", kRiskAbove, true},
                 {"ceiling", 1, true}};
  if (budget.rate) {
    chart.rules.push_back({"budget", budget.share_of(*budget.rate), true});
  }
  return chart;
}

LineChart bandwidth_by_size(const SweepReport& report) {
  LineChart chart{"Bus bandwidth at each size, compared with the ceiling that the links allow.",
                  {"size", Unit::bytes, true},
                  {"bus bandwidth", Unit::gigabytes},
                  {{"out of place"}, {"in place"}}};
  std::vector<SweepRow> rows = report.rows;
  std::ranges::stable_sort(rows, {}, &SweepRow::size);
  for (const SweepRow& row : rows) {
    for (std::size_t line = 0; line < row.cells.size() && row.size > 0; ++line) {
      chart.lines[line].points.push_back({real(row.size), row.cells.at(line).busbw});
    }
  }
  if (const auto ceiling = report.sweep.workload().ceiling) {
    chart.rules.push_back({"ceiling", ceiling->per_second / 8e9});
  }
  return chart;
}

Sentences sweep_reasons(const SweepReport& report) {
  Sentences sentences;
  if (report.state != RunState::complete) {
    sentences.push_back(fmt::format("The sweep did not finish: {}.", report.reason));
  }
  if (report.wrong() > 0) {
    sentences.push_back(fmt::format("{} came out wrong.", count_of(report.wrong(), "element")));
  }
  for (const SweepCaveat& doubt : report.caveats) {
    if (doubt.finding.code == FindingCode::above_ceiling) {
      sentences.push_back(doubt.finding.evidence + ".");
    }
  }
  if (!report.rows.empty()) {
    const SweepRow best =
        std::ranges::max(report.rows, {}, [](const SweepRow& row) { return row.cells[0].busbw; });
    const auto ceiling = report.sweep.workload().ceiling;
    const double busbw = best.cells[0].busbw;
    sentences.push_back(fmt::format(
        "The best bus bandwidth was {}, at {}{}.", quantity_text(busbw, Unit::gigabytes),
        format_size(best.size),
        ceiling
            ? fmt::format(": {} of the ceiling", format_share(busbw * 8e9 / ceiling->per_second))
            : ""));
  }
  std::ranges::move(report.scope.sentences(), std::back_inserter(sentences));
  return sentences;
}

}  // namespace

std::string page_of(const Budget& budget, const std::string& command) {
  Page page(
      budget.name,
      fmt::format("A search for the highest load of {} at which the checks still pass, in {}.",
                  budget.workload, count_of(budget.trials.size(), "run")));
  page.verdict(budget.state == RunState::complete ? name_of(budget.verdict) : "partial",
               budget_conclusion(budget));
  if (budget.emulated) {
    page.notice(kEmulated);
  }
  if (!budget.trials.empty()) {
    page.section("Slowdown against load");
    page.chart(slowdown_by_load(budget));
    page.table(trials_table(budget));
  }
  page.list("Notes", budget.notes);
  page.section("To repeat this search");
  page.listing(command);
  return page.html();
}

std::string page_of(const SweepReport& report) {
  const SweepPlan& sweep = report.sweep;
  Page page(fmt::format("Sweep of {}", name_of(sweep.spec().op)),
            fmt::format("On {}.", list_briefly(rank_names(sweep.plan, sweep.workload()))));
  const std::string_view word =
      report.verdict == Verdict::none ? "measured" : name_of(report.verdict);
  page.verdict(report.state == RunState::complete ? word : "partial", sweep_reasons(report));
  if (is_emulated(sweep.plan)) {
    page.notice(kEmulated);
  }
  page.chart(bandwidth_by_size(report));
  std::string table = sweep_header(sweep);
  for (const SweepRow& row : report.rows) {
    table += sweep_row(sweep, row);
  }
  page.section("Results in the format of nccl-tests");
  page.listing(table + sweep_footer(report));
  page.table("Inventory", inventory_table(inventory_of({.plan = sweep.plan})));
  return page.html();
}

}  // namespace crosstalk::analysis
