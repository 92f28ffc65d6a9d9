#include "analysis/studies/budget/budget.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A load counts as delivered if its goodput is at least this share of what was offered.
constexpr double kFullyDelivered = 0.9;

BitRate rate_at(const Metrics& metrics, std::string_view path) {
  return {metrics.at(path).value.value_or(0) * 1e9};
}

// The metric's value when nothing runs beside its workload, if that is known.
std::optional<Metric> value_without_load(const Metrics& metrics, const MetricInfo& info) {
  if (info.value_alone) {
    return Metric{info.value_alone};
  }
  return info.path_alone.empty() ? std::nullopt : std::optional(metrics.at(info.path_alone));
}

// For example, "`training.slowdown.mean <= 1.1` failed". Empty if the run passed.
std::string what_went_wrong(const Summary& summary) {
  for (const auto& [text, metric, judgement] : summary.checks) {
    if (judgement.verdict == summary.verdict && judgement.verdict != Verdict::pass) {
      return judgement.verdict == Verdict::fail
                 ? fmt::format("`{}` failed", text)
                 : fmt::format("`{}` was inconclusive: {}", text, judgement.reason);
    }
  }
  for (const auto& [name, judgement] : summary.validity.requirements()) {
    if (judgement.verdict > Verdict::pass) {
      return "the run was not valid. " + judgement.reason;
    }
  }
  return {};
}

void set_budget_from(const BudgetTrial& trial, Budget& budget) {
  budget.verdict = Verdict::pass;
  budget.rate = trial.offered;
  if (trial.delivered_alone.per_second < kFullyDelivered * trial.offered.per_second) {
    budget.rate = trial.delivered_alone;
    budget.notes.push_back(
        fmt::format("{} was asked to send {}, but sent less even when alone, so the budget is the "
                    "rate that it reached. For the reason, run `crosstalk report` on {}",
                    budget.workload, format_rate(trial.offered), trial.folder));
  } else if (trial.delivered.per_second < kFullyDelivered * trial.offered.per_second) {
    budget.notes.push_back(
        fmt::format("The checks pass only because {0} is slowed down: beside the other workloads "
                    "it got only {1}. To find a load that is also delivered in full, add a check "
                    "such as `{0}.slowdown.mean <= 1.5`",
                    budget.workload, format_rate(trial.delivered)));
  }
}

}  // namespace

BudgetSearch::Outcome BudgetTrial::outcome() const {
  if (verdict == Verdict::pass) {
    return BudgetSearch::Outcome::holds;
  }
  const bool straddles = std::ranges::any_of(
      checks, [](const CheckResult& check) { return check.judgement.straddles; });
  return verdict == Verdict::inconclusive && straddles ? BudgetSearch::Outcome::straddles
                                                       : BudgetSearch::Outcome::does_not_hold;
}

BudgetTrial read_trial(const Summary& summary, std::size_t varied) {
  const Metrics& varied_metrics = summary.workloads[varied].metrics;
  BudgetTrial trial{.offered = rate_at(varied_metrics, "offered_Gbps"),
                    .delivered_alone = rate_at(varied_metrics, "alone.goodput_Gbps"),
                    .delivered = rate_at(varied_metrics, "together.goodput_Gbps"),
                    .checks = summary.checks,
                    .verdict = summary.verdict,
                    .reason = what_went_wrong(summary),
                    .scope = summary.scope};
  // A check on the varied load's own figures can pass though that load was never delivered.
  if (const std::string& weakness = summary.validity.why_load_was_weak(varied);
      trial.verdict == Verdict::pass && !weakness.empty()) {
    trial.verdict = Verdict::inconclusive;
    trial.reason = weakness;
  }
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const Metrics& metrics = summary.workloads[index].metrics;
    if (index != varied) {
      trial.slowed.push_back({summary.run.plan.workloads[index].name, metrics.at("slowdown.mean"),
                              metrics.at("slowdown.p99")});
    }
  }
  return trial;
}

std::optional<std::string> why_no_load_can_pass(const Summary& summary, std::size_t varied) {
  const Plan& plan = summary.run.plan;
  for (const WorkloadSummary& workload : summary.workloads) {
    if (const Metric* wrong = workload.metrics.find("wrong");
        wrong != nullptr && wrong->value > 0) {
      return "a collective's result was wrong, so data is being corrupted; fix that first";
    }
  }
  for (const CheckResult& result : summary.checks) {
    const Check check = parse_check(result.text, plan);
    const auto metric = value_without_load(summary.workloads[check.workload].metrics, check.info);
    if (check.workload != varied && result.judgement.verdict == Verdict::fail && metric &&
        judge(check, *metric).verdict == Verdict::fail) {
      return fmt::format(
          "`{}` fails even with no load, where the value is {:.4g}; loosen the check, or first fix "
          "what slows {} when it runs alone",
          result.text, metric->value.value_or(0), plan.workloads[check.workload].name);
    }
  }
  return std::nullopt;
}

void conclude_budget(const BudgetSearch& search, Budget& budget) {
  const BudgetTrial& last = budget.trials.back();
  for (const BudgetTrial& trial : budget.trials) {
    budget.limit = trial.attempt.share == search.limit() ? trial.offered : budget.limit;
  }
  if (search.found()) {
    set_budget_from(last, budget);
  } else if (last.attempt.confirms) {
    budget.reason = fmt::format(
        "no load passed its confirmation run; at {}, {}. Raise plan.rounds or plan.phase, for "
        "steadier runs",
        format_rate(last.offered), last.reason);
  } else {
    budget.verdict = last.verdict;
    budget.reason = fmt::format(
        "even at {}, the lowest load that was tried, {}. Use a smaller --resolution to try lower "
        "loads",
        format_rate(last.offered), last.reason);
  }
}

}  // namespace crosstalk::analysis
