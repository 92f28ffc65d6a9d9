#include "analysis/summary.h"

#include <algorithm>

#include "core/error.h"

namespace crosstalk::analysis {
namespace {

Verdict verdict_of(const Summary& summary) {
  Verdict verdict = Verdict::none;
  for (const CheckResult& check : summary.checks) {
    verdict = std::max(verdict, check.judgement.verdict);
  }
  for (const Figures& figures : summary.workloads) {
    const Figure* wrong = figures.find("wrong");
    if (wrong != nullptr && wrong->value > 0) {
      return Verdict::fail;
    }
    if (wrong != nullptr && !wrong->value && verdict == Verdict::pass) {
      verdict = Verdict::inconclusive;
    }
  }
  return verdict;
}

}  // namespace

Summariser::Summariser(RunHeader run) : run_(std::move(run)), series_(run_.plan.workloads.size()) {}

void Summariser::add(const PhaseRecord& record) {
  for (const std::uint32_t index : record.phase.workloads) {
    const WorkloadPlan& workload = run_.plan.workloads.at(index);
    const auto results = std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
    if (results.size() != workload.ranks.size()) {
      fail("a phase has results for {} of the {} ranks of {}", results.size(),
           workload.ranks.size(), workload.name);
    }
    Series& series = record.phase.together() ? series_[index].together : series_[index].alone;
    series.add(record.phase.round,
               measure(workload, {results.begin(), results.end()}, run_.plan.timing.phase));
  }
  ++phases_;
}

Judgement Summariser::judge_in_context(const Check& check, const Figure& figure) const {
  Judgement judgement = judge(check, figure);
  if (judgement.verdict == Verdict::pass && run_.state != RunState::complete) {
    return {Verdict::inconclusive, "the run did not finish"};
  }
  const Condition condition =
      check.path.starts_with("alone.") ? &WorkloadSeries::alone : &WorkloadSeries::together;
  // A sample that never finished was stalled, which no slow generator explains.
  const Series& series = series_[check.workload].*condition;
  const bool stalled = series.unfinished() > 0 && !series.overloaded();
  if (judgement.verdict == Verdict::fail && !stalled && missed_for_speed(check, figure)) {
    if (const auto limits = generator_limits(run_.plan, series_, check.workload, condition);
        !limits.empty()) {
      return {Verdict::inconclusive,
              "the generator, not the fabric, set the rate: " + limits.front().evidence};
    }
  }
  return judgement;
}

Summary Summariser::summary() const {
  const Plan& plan = run_.plan;
  Summary summary{.run = run_, .phases_finished = phases_};
  if (run_.state == RunState::running) {
    summary.run.reason = "the run is still going, or its controller was killed";
  }
  for (std::size_t index = 0; index < series_.size(); ++index) {
    summary.workloads.push_back(figures_of(plan, plan.workloads[index], series_[index]));
    summary.cores.push_back(cores_of(plan, plan.workloads[index], series_[index]));
    std::ranges::move(findings_of(plan, series_, index), std::back_inserter(summary.findings));
  }
  for (const std::string& text : plan.checks) {
    const Check check = parse_check(text, plan);
    const Figure& figure = summary.workloads[check.workload].at(check.path);
    summary.checks.push_back({text, figure, judge_in_context(check, figure)});
  }
  summary.verdict = verdict_of(summary);
  return summary;
}

}  // namespace crosstalk::analysis
