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
  for (const WorkloadSummary& workload : summary.workloads) {
    const Figure* wrong = workload.figures.find("wrong");
    if (wrong != nullptr && wrong->value > 0) {
      return Verdict::fail;
    }
    if (wrong != nullptr && !wrong->value && verdict == Verdict::pass) {
      verdict = Verdict::inconclusive;
    }
  }
  return verdict;
}

std::optional<RingLink> slowest_link(const WorkloadPlan& workload, const Series& series) {
  const auto links = has_like_links(workload) ? lagging_links(series) : std::vector<RingLink>{};
  return links.empty() ? std::nullopt : std::optional(links.front());
}

}  // namespace

Summariser::Summariser(RunHeader run) : run_(std::move(run)), seen_(run_.plan) {
  seen_.paths = run_.paths;
}

void Summariser::add(const PhaseRecord& record, const SampleReader& read) {
  const Plan& plan = run_.plan;
  clocks_.add(record);
  if (record.cut_at) {
    seen_.situations.push_back(
        {phase_name(plan, record.phase) + ", cut short", record.phase.workloads});
    if (*record.cut_at > -plan.timing.warmup) {
      seen_.situations.back().readings.add(record.traces, -plan.timing.warmup, *record.cut_at);
    }
    return;
  }
  const bool together = record.phase.together();
  seen_.situations.at(together ? plan.workloads.size() : record.phase.workloads.at(0))
      .readings.add(record.traces, 0ns, plan.timing.phase);
  std::optional<BurstTimeline> bursts;
  for (const std::uint32_t index : record.phase.workloads) {
    const WorkloadPlan& workload = plan.workloads.at(index);
    const auto results = std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
    if (results.size() != workload.ranks.size()) {
      fail("a phase has results for {} of the {} ranks of {}", results.size(),
           workload.ranks.size(), workload.name);
    }
    Measurement measurement =
        measure(workload, {results.begin(), results.end()}, plan.timing.phase, read);
    if (workload.shuffle() == nullptr) {
      if (!bursts) {
        bursts.emplace(plan, record, read);
      }
      measurement.bursts = bursts->split({results.begin(), results.end()}, workload);
    }
    WorkloadSeries& series = seen_.series[index];
    (together ? series.together : series.alone).add(record.phase.round, std::move(measurement));
  }
  ++phases_;
}

Judgement Summariser::judge_in_context(const Evidence& evidence, const Check& check,
                                       const Figure& figure) const {
  Judgement judgement = judge(check, figure);
  if (judgement.verdict == Verdict::pass && run_.state != RunState::complete) {
    return {Verdict::inconclusive, "the run did not finish"};
  }
  const Condition condition =
      check.path.starts_with("alone.") ? &WorkloadSeries::alone : &WorkloadSeries::together;
  // A sample that never finished was stalled, which no slow generator explains.
  const Series& series = seen_.series[check.workload].*condition;
  const bool stalled = series.unfinished() > 0 && !series.overloaded();
  if (judgement.verdict == Verdict::fail && !stalled && missed_for_speed(check, figure)) {
    if (const auto limits = generator_limits(evidence, check.workload, condition);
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
  const Evidence evidence(plan, seen_);
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const WorkloadSeries& series = seen_.series[index];
    summary.workloads.push_back({figures_of(evidence, index), cores_of(plan, workload, series),
                                 slowest_link(workload, series.alone),
                                 slowest_link(workload, series.together),
                                 spread_of(plan, workload, series)});
  }
  summary.ports = port_rows(evidence);
  summary.clocks = clocks_.clocks();
  const Diagnosis diagnosis = diagnose(evidence);
  summary.findings = diagnosis.ranked();
  summary.missing_evidence = diagnosis.missing_evidence();
  for (const std::string& text : plan.checks) {
    const Check check = parse_check(text, plan);
    const Figure& figure = summary.workloads[check.workload].figures.at(check.path);
    summary.checks.push_back({text, figure, judge_in_context(evidence, check, figure)});
  }
  summary.verdict = verdict_of(summary);
  return summary;
}

}  // namespace crosstalk::analysis
