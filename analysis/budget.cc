#include "analysis/budget.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace crosstalk::analysis {
namespace {

// Of what was offered.
constexpr double kDelivered = 0.9;

BitRate rate_at(const Figures& figures, std::string_view path) {
  return {figures.at(path).value.value_or(0) * 1e9};
}

// What a figure is when nothing runs beside its workload, if that can be told.
std::optional<Figure> unloaded(const Figures& figures, const std::string& path) {
  constexpr std::string_view kTogether = "together.";
  if (path.starts_with("slowdown.")) {
    return Figure{1};
  }
  if (path == "mfu_lost") {
    return Figure{0};
  }
  if (path.starts_with(kTogether)) {
    return figures.at("alone." + path.substr(kTogether.size()));
  }
  return path.starts_with("alone.") ? std::optional(figures.at(path)) : std::nullopt;
}

// "`training.slowdown.mean <= 1.1` failed".
std::string what_went_wrong(const BudgetTrial& trial) {
  const auto worst = std::ranges::max_element(
      trial.checks, {}, [](const CheckResult& check) { return check.judgement.verdict; });
  if (worst == trial.checks.end() || worst->judgement.verdict == Verdict::pass) {
    return "the sums were not checked in time";
  }
  return worst->judgement.verdict == Verdict::fail
             ? fmt::format("`{}` failed", worst->text)
             : fmt::format("`{}` was inconclusive: {}", worst->text, worst->judgement.reason);
}

void accept(const BudgetTrial& trial, Budget& budget) {
  budget.verdict = Verdict::pass;
  budget.rate = trial.offered;
  if (trial.delivered_alone.per_second < kDelivered * trial.offered.per_second) {
    budget.rate = trial.delivered_alone;
    budget.notes.push_back(fmt::format(
        "{} was offered {} but sent less even alone, so the budget is only what it sent. {} has "
        "the findings",
        budget.workload, format_rate(trial.offered), trial.folder));
  } else if (trial.delivered.per_second < kDelivered * trial.offered.per_second) {
    budget.notes.push_back(fmt::format(
        "The checks hold because {0} gives way: beside the others it got only {1}. For the load "
        "that it also gets through, add a check such as `{0}.slowdown.mean <= 1.5`",
        budget.workload, format_rate(trial.delivered)));
  }
}

}  // namespace

BudgetSearch::Outcome BudgetTrial::outcome() const {
  if (verdict == Verdict::pass) {
    return BudgetSearch::Outcome::holds;
  }
  const bool straddles = std::ranges::any_of(checks, [](const CheckResult& check) {
    return check.judgement.verdict == Verdict::inconclusive && check.figure.interval;
  });
  return verdict == Verdict::inconclusive && straddles ? BudgetSearch::Outcome::straddles
                                                       : BudgetSearch::Outcome::does_not_hold;
}

BudgetTrial read_trial(const Summary& summary, std::size_t varied) {
  const Figures& own = summary.workloads[varied].figures;
  BudgetTrial trial{.offered = rate_at(own, "offered_Gbps"),
                    .delivered_alone = rate_at(own, "alone.goodput_Gbps"),
                    .delivered = rate_at(own, "together.goodput_Gbps"),
                    .checks = summary.checks,
                    .verdict = summary.verdict};
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const Figures& figures = summary.workloads[index].figures;
    if (index != varied) {
      trial.slowed.push_back({summary.run.plan.workloads[index].name, figures.at("slowdown.mean"),
                              figures.at("slowdown.p99")});
    }
  }
  return trial;
}

std::optional<std::string> why_hopeless(const Summary& summary, std::size_t varied) {
  const Plan& plan = summary.run.plan;
  for (const WorkloadSummary& workload : summary.workloads) {
    if (const Figure* wrong = workload.figures.find("wrong");
        wrong != nullptr && wrong->value > 0) {
      return "a sum was wrong, so data is damaged on its way; mend that first";
    }
  }
  for (const CheckResult& result : summary.checks) {
    const Check check = parse_check(result.text, plan);
    const auto figure = unloaded(summary.workloads[check.workload].figures, check.path);
    if (check.workload != varied && result.judgement.verdict == Verdict::fail && figure &&
        judge(check, *figure).verdict == Verdict::fail) {
      return fmt::format(
          "`{}` fails even with no load, where the figure is {:.4g}; loosen the check, or first "
          "mend what slows {} alone",
          result.text, figure->value.value_or(0), plan.workloads[check.workload].name);
    }
  }
  return std::nullopt;
}

void conclude(const BudgetSearch& search, Budget& budget) {
  const BudgetTrial& last = budget.trials.back();
  for (const BudgetTrial& trial : budget.trials) {
    budget.limit = trial.attempt.share == search.limit() ? trial.offered : budget.limit;
  }
  if (search.found()) {
    accept(last, budget);
  } else if (last.attempt.confirms) {
    budget.reason = fmt::format(
        "no load held a second time; at {}, {}. Raise plan.rounds or plan.phase, for steadier runs",
        format_rate(last.offered), what_went_wrong(last));
  } else {
    budget.verdict = last.verdict;
    budget.reason = fmt::format(
        "even at {}, the least load that was tried, {}. A finer "
        "--resolution would try less",
        format_rate(last.offered), what_went_wrong(last));
  }
}

}  // namespace crosstalk::analysis
