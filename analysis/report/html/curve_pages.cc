// The pages of a budget search and of a sweep. Each is built around one curve.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/html/page.h"
#include "analysis/report/html/pages.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A later run at the same load replaces an earlier one, because it had more rounds.
LineChart::Line line_over_load(const Budget& budget, std::string name, const auto& metric_of) {
  std::map<double, Metric> by_load;
  for (const BudgetTrial& trial : budget.trials) {
    by_load[trial.offered.per_second / 1e9] = metric_of(trial);
  }
  LineChart::Line line{std::move(name)};
  for (const auto& [load, metric] : by_load) {
    if (metric.value) {
      line.points.push_back({load, *metric.value, metric.interval});
    }
  }
  return line;
}

LineChart check_by_load(const Budget& budget, std::size_t index) {
  const CheckResult& check = budget.trials.front().checks[index];
  LineChart chart{
      fmt::format(
          "What the check “{}” measured at each load that was tried, with any 95% interval.",
          check.text),
      {fmt::format("offered load of {}, all senders", budget.workload), Unit::gigabits},
      {"measured", check.metric.unit},
      {line_over_load(budget, check.text,
                      [&](const BudgetTrial& trial) { return trial.checks.at(index).metric; })},
      {{"limit", check.metric.limit.value_or(0)}}};
  if (budget.rate) {
    chart.rules.push_back({"budget", budget.rate->per_second / 1e9, true});
  }
  return chart;
}

Sentences budget_advice(const Budget& budget) {
  if (budget.rate) {
    return {
        fmt::format("Keep {} at or below {} in all.", budget.workload, format_rate(*budget.rate))};
  }
  return {budget.state == RunState::complete ? "Read the findings of the run with the lowest load."
                                             : "Fix what stopped the search, and run it again."};
}

Table sweep_page_table(const SweepReport& report) {
  const std::vector<CollectiveSpec> specs = report.sweep.specs();
  Table table(3);
  table.add_row({"size", "algorithm", "protocol", "time", "algbw, GB/s", "busbw, GB/s",
                 "busbw in place", "wrong"});
  for (std::size_t index = 0; const auto& [size, count, cells] : report.rows) {
    const CollectiveSpec& spec = specs.at(index++);
    table.add_row({format_size(size), spec.algorithm, std::string(name_of(spec.protocol)),
                   quantity_text(cells[0].time_us, Unit::micros),
                   format_significant(cells[0].algbw), format_significant(cells[0].busbw),
                   format_significant(cells[1].busbw),
                   std::to_string(cells[0].wrong + cells[1].wrong)});
  }
  return table;
}

Sentences sweep_advice(const SweepReport& report) {
  std::vector<Finding> findings;
  std::ranges::transform(report.caveats, std::back_inserter(findings), &SweepCaveat::finding);
  Sentences advice = top_advice(findings);
  if (report.state != RunState::complete || report.wrong() > 0) {
    advice.emplace_back("Run `crosstalk doctor` on these hosts, and then repeat the sweep.");
  }
  return advice;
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
  Page page(budget.name, fmt::format("A search for the highest load of {} at which the checks "
                                     "still pass, in {} on {}, started {}.",
                                     budget.workload, count_of(budget.trials.size(), "run"),
                                     list_briefly(budget.hosts), budget.started_at));
  page.verdict(budget.state == RunState::complete ? name_of(budget.verdict) : "partial",
               budget_conclusion(budget), budget_advice(budget));
  if (budget.emulated) {
    page.notice(kEmulated);
  }
  if (!budget.trials.empty()) {
    page.section("The checks against the load");
    for (std::size_t index = 0; index < budget.trials.front().checks.size(); ++index) {
      page.chart(check_by_load(budget, index));
    }
    page.table_with_runs(trials_table(budget, true), "");
  }
  page.list("Notes", budget.notes);
  page.section("To repeat this search");
  page.listing(command);
  return page.html();
}

std::string page_of(const SweepReport& report, const std::string& started_at,
                    const std::string& command) {
  const SweepPlan& sweep = report.sweep;
  Page page(fmt::format("Sweep of {}", name_of(sweep.spec().op)),
            fmt::format("On {}, started {}.",
                        list_briefly(rank_names(sweep.plan, sweep.workload())), started_at));
  const std::string_view word =
      report.verdict == Verdict::none ? "measured" : name_of(report.verdict);
  page.verdict(report.state == RunState::complete ? word : "partial", sweep_reasons(report),
               sweep_advice(report));
  if (is_emulated(sweep.plan)) {
    page.notice(kEmulated);
  }
  page.chart(bandwidth_by_size(report));
  page.table(sweep_page_table(report));
  std::string table = sweep_header(sweep);
  for (const SweepRow& row : report.rows) {
    table += sweep_row(sweep, row);
  }
  page.section("Results in the format of nccl-tests");
  page.listing(table + sweep_footer(report), true);
  page.table("Inventory", inventory_table(inventory_of({.plan = sweep.plan})));
  page.section("To repeat this sweep");
  page.listing(command);
  return page.html();
}

}  // namespace crosstalk::analysis
