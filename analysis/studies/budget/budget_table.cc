#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "analysis/format/quantity.h"
#include "analysis/format/text_format.h"
#include "analysis/metrics/metric_text.h"
#include "analysis/studies/budget/budget.h"
#include "analysis/studies/budget/estimate.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string compare_with_rules_of_thumb(const Budget& budget, double share) {
  const auto rule = [&](double limit) {
    return fmt::format("{} ({})", format_share(limit),
                       format_rate({limit * budget.ceiling.per_second}));
  };
  std::string_view comparison = "lies between them";
  if (share < kSafeBelow) {
    comparison = "is below both, so a load that the rules call safe may fail these checks";
  } else if (share > kRiskAbove) {
    comparison = "is above both";
  }
  return fmt::format(
      "By the usual rules of thumb, under {} is safe and over {} is risky. This budget {}.",
      rule(kSafeBelow), rule(kRiskAbove), comparison);
}

// What happened at the next higher load. A run that was inconclusive shows no limit of the fabric.
std::string next_higher_load_text(const Budget& budget) {
  const auto last =
      std::ranges::find(budget.trials.rbegin(), budget.trials.rend(), budget.limit,
                        [](const BudgetTrial& each) { return std::optional(each.offered); });
  if (last == budget.trials.rend()) {
    return ", and that is the highest load that can be offered.";
  }
  return last->verdict == Verdict::fail
             ? fmt::format(", and failed at {}.", format_rate(last->offered))
             : fmt::format(". The fabric may carry more: at {}, {}.", format_rate(last->offered),
                           last->reason);
}

}  // namespace

Table trials_table(const Budget& budget, bool with_links) {
  std::vector<BudgetTrial> trials = budget.trials;
  std::ranges::stable_sort(trials, {}, &BudgetTrial::offered);
  std::vector<std::string> titles{"of ceiling", "offered", "delivered", "rounds"};
  for (const WorkloadSlowdown& slowed : trials.front().slowed) {
    titles.insert(titles.end(), {slowed.workload + " slowdown", "p99 slowdown"});
  }
  titles.emplace_back("checks");
  titles.resize(titles.size() + (with_links ? 1 : 0), "run");
  Table table(0);
  table.add_row(titles);
  for (const BudgetTrial& trial : trials) {
    std::vector<std::string> row{percent(budget.share_of(trial.offered)),
                                 format_rate(trial.offered), format_rate(trial.delivered),
                                 std::to_string(trial.attempt.rounds)};
    for (const WorkloadSlowdown& slowed : trial.slowed) {
      row.insert(row.end(), {slowdown_text(slowed.mean), slowdown_text(slowed.p99)});
    }
    row.push_back(
        fmt::format("{}{}", trial.attempt.confirms ? "repeat: " : "", name_of(trial.verdict)));
    row.resize(titles.size(), std::filesystem::path(trial.folder).filename());
    table.add_row(row);
  }
  return table;
}

Sentences budget_conclusion(const Budget& budget) {
  if (!budget.rate) {
    return {fmt::format("No budget for {}: {}.", budget.workload, budget.reason)};
  }
  const double share = budget.share_of(*budget.rate);
  std::vector<std::string> checks;
  std::ranges::transform(budget.trials.back().checks, std::back_inserter(checks),
                         [](const CheckResult& check) { return "“" + check.text + "”"; });
  Sentences answer{
      fmt::format("Budget for {}: {}, which is {} of its ceiling of {}.", budget.workload,
                  format_rate(*budget.rate), percent(share), format_rate(budget.ceiling)),
      fmt::format("Rates are totals over its {}, so each may send {}.",
                  count_of(budget.senders, "sender"),
                  format_rate({budget.rate->per_second / budget.senders})),
      fmt::format("The budget is for {}.", join(checks, ", ")),
      "The checks passed twice at that load" + next_higher_load_text(budget),
      compare_with_rules_of_thumb(budget, share),
      "To run at that load: --set " + join(budget.trials.back().overrides, " --set ")};
  std::ranges::move(budget.scope().sentences(), std::back_inserter(answer));
  return answer;
}

std::string budget_to_text(const Budget& budget) {
  const Sentences answer = budget_conclusion(budget);
  return fmt::format("{}: {}\n{}\n{}{}{}{}", printable(budget.name),
                     count_of(budget.trials.size(), "run"), emulated_line(budget.emulated),
                     budget.trials.empty() ? "" : trials_table(budget).text() + "\n",
                     paragraph(answer.front(), 0), paragraphs(std::span{answer}.subspan(1)),
                     list_text("Notes", budget.notes));
}

}  // namespace crosstalk::analysis
