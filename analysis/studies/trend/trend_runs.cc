// Reduces a run or an acceptance test to the figures that a trend follows.

#include <fmt/core.h>

#include "analysis/findings/finding_text.h"
#include "analysis/studies/compare/comparable.h"
#include "analysis/studies/trend/trend.h"

namespace crosstalk::analysis {

TrendRun trend_run_of(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  TrendRun run{plan.name,           summary.run.started_at,
               summary.run.note,    summary.complete(),
               is_emulated(plan),   summary.verdict,
               reasons_of(summary), why_figures_are_unproven(summary),
               summary.scope};
  run.metadata = metadata_of(summary);
  run.attachments = summary.run.attachments;
  for (std::size_t index = 0; const WorkloadPlan& workload : plan.workloads) {
    const WorkloadSummary& results = summary.workloads[index++];
    for (const auto& [path, title] : {std::pair{"slowdown.mean", "mean slowdown"},
                                      {"together.time_us.mean", "mean time together"},
                                      {"together.time_us.p99", "p99 time together"},
                                      {"alone.time_us.mean", "mean time alone"}}) {
      const Metrics::Entry* entry = results.metrics.entry(path);
      const std::vector<double> rounds = results.distribution.rounds_of(path);
      if (entry != nullptr && entry->metric.value > 0 && !rounds.empty()) {
        run.values.push_back({workload.name, path, title, entry->metric.unit, Better::lower,
                              entry->info, work_of(workload), entry->metric,
                              relative_error(rounds)});
      }
    }
  }
  return run;
}

TrendRun trend_run_of(const Acceptance& acceptance) {
  // A dead link has a share of zero, which has no logarithm.
  constexpr double kSmallestValue = 1e-3;
  TrendRun run{"acceptance",        acceptance.started_at,
               acceptance.note,     acceptance.state == RunState::complete,
               acceptance.emulated, acceptance.verdict()};
  for (const Finding& finding : acceptance.findings) {
    run.failures.push_back(fmt::format("Cause: {}.", title_in_words(finding)));
  }
  run.unproven = run.verdict == Verdict::inconclusive ? "the acceptance test was inconclusive" : "";
  run.scope.not_tested = acceptance.scope.not_tested;
  run.metadata = acceptance.facts;
  run.attachments = acceptance.attachments;
  for (const std::vector<const TestResult*>& results : acceptance.results_by_title()) {
    const TestResult* median = median_result(results);
    if (median == nullptr) {
      continue;
    }
    const Unit unit = info_of(median->test).unit;
    const Better better = unit == Unit::share ? Better::higher : Better::lower;
    const TestResult* worst = median;
    for (const TestResult* result : results) {
      if (result->value && (better == Better::higher ? result->value < worst->value
                                                     : result->value > worst->value)) {
        worst = result;
      }
    }
    const std::array both{std::pair{"median", median}, std::pair{"worst", worst}};
    for (const auto& [title, result] :
         std::span{both}.first(std::min(results.size(), both.size()))) {
      run.values.push_back({median->title(),
                            fmt::format("{}.{}", info_of(median->test).code, title),
                            fmt::format("{} result", title),
                            unit,
                            better,
                            {},
                            acceptance.transport,
                            {std::max(result->value.value_or(0), kSmallestValue)}});
    }
  }
  return run;
}

}  // namespace crosstalk::analysis
