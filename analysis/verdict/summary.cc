#include "analysis/verdict/summary.h"

#include <algorithm>

#include "analysis/stats/rare_bursts.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::optional<RingLink> slowest_link(const WorkloadPlan& workload, const Series& series) {
  const auto links =
      has_comparable_links(workload) ? lagging_links(workload, series) : std::vector<RingLink>{};
  return links.empty() ? std::nullopt : std::optional(links.front());
}

// Whether the finding could be why a check on a rate, time or slowdown failed. A check on a counter
// already names its own cause.
bool could_explain(const Finding& finding, const Check& failed) {
  const MetricInfo::Role role = failed.info.role;
  const PhaseKind phase = failed.info.phase.value_or(PhaseKind::together);
  return info_of(finding.code).explains_slowness && role != MetricInfo::Role::fact &&
         role != MetricInfo::Role::counter &&
         finding.workload.value_or(failed.workload) == failed.workload &&
         finding.phase.value_or(phase) == phase;
}

// Returns the index of the highest-ranked finding that could explain a failed check.
std::optional<std::size_t> find_likely_cause(const Summary& summary,
                                             std::span<const Check> checks) {
  for (std::size_t finding = 0; finding < summary.findings.size(); ++finding) {
    for (std::size_t check = 0; check < checks.size(); ++check) {
      if (summary.checks[check].judgement.verdict == Verdict::fail &&
          could_explain(summary.findings[finding], checks[check])) {
        return finding;
      }
    }
  }
  return std::nullopt;
}

// Whether the workload's samples are divided into those during and between the shuffles' bursts.
bool is_split_by_bursts(const WorkloadPlan& workload) {
  return workload.visit([](const CollectiveSpec&) { return true; },
                        [](const ShuffleSpec&) { return false; },
                        [](const ProbeSpec&) { return true; });
}

}  // namespace

Summarizer::Summarizer(RunHeader run) : run_(std::move(run)), seen_(run_.plan) {
  seen_.paths = run_.paths;
}

void Summarizer::add(const PhaseRecord& record, const SampleReader& read) {
  const Plan& plan = run_.plan;
  clocks_.add(record);
  // A phase that was cut short has counters but no samples, so it forms a group of its own.
  if (record.aborted_at) {
    seen_.phase_groups.push_back(
        {phase_name(plan, record.phase) + ", cut short", record.phase.workloads});
    if (*record.aborted_at > -plan.timing.warmup) {
      seen_.phase_groups.back().counter_totals.add(record.traces, -plan.timing.warmup,
                                                   *record.aborted_at);
    }
    return;
  }
  PhaseGroup& phase_group = seen_.phase_groups.at(
      record.phase.together() ? plan.workloads.size() : record.phase.workloads.at(0));
  phase_group.counter_totals.add(record.traces, 0ns, plan.timing.phase);
  std::optional<BurstTimeline> bursts;
  std::vector<Series> measured;
  measured.reserve(record.phase.workloads.size());
  for (const std::uint32_t index : record.phase.workloads) {
    measured.push_back(add_workload(index, record, read, bursts));
  }
  add_link_use(record, measured, phase_group);
  ++phases_finished_;
}

Series Summarizer::add_workload(std::uint32_t index, const PhaseRecord& record,
                                const SampleReader& read, std::optional<BurstTimeline>& bursts) {
  const Plan& plan = run_.plan;
  const WorkloadPlan& workload = plan.workloads.at(index);
  const std::span<const RankResult> results =
      std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
  if (results.size() != workload.ranks.size()) {
    fail("a phase has results for {} of the {} ranks of {}", results.size(), workload.ranks.size(),
         workload.name);
  }
  Measurement measurement = measure(workload, results, plan.timing.phase, read);
  Series this_phase;
  this_phase.add(record.phase.round, measurement);
  if (is_split_by_bursts(workload) && !bursts) {
    bursts.emplace(plan, record, read);
  }
  const std::size_t ring_size = workload.ring_size();
  for (std::size_t first = 0; bursts && is_split_by_bursts(workload) && first < results.size();
       first += ring_size) {
    const auto ring = results.subspan(first, ring_size);
    BurstSplit split = bursts->split(ring, workload);
    const auto rare_burst = rare_burst_cost(plan, record, workload, ring, read);
    if (first == measurement.slowest_ring * ring_size) {
      measurement.rare_burst = rare_burst;
    }
    if (workload.has_ring_per_rail()) {
      Measurement rail_measurement = measure(workload, ring, plan.timing.phase, read);
      rail_measurement.bursts = split;
      rail_measurement.rare_burst = rare_burst;
      seen_.rails[index]
          .at(workload.ranks[first].rail)
          .add(record.phase.round, record.phase.together(), rail_measurement);
    }
    // A job waits for the rail that a burst hits, even if another is slower on average.
    if (split.in_burst_mean() >= measurement.bursts.in_burst_mean()) {
      measurement.bursts = std::move(split);
    }
  }
  seen_.series[index].add(record.phase.round, record.phase.together(), measurement);
  return this_phase;
}

void Summarizer::add_link_use(const PhaseRecord& record, std::span<const Series> measured,
                              PhaseGroup& phase_group) {
  const Plan& plan = run_.plan;
  for (const std::uint32_t index : record.phase.workloads) {
    UplinkHistory& history = seen_.uplinks[index];
    history.add(record.phase.round, uplink_use(plan, index, record.flows));
    if (!record.phase.together() && history.steering.value_or(Steering{}).held) {
      const auto steering = check_steering(plan, record);
      history.steering = steering ? steering : history.steering;
    }
  }
  // Keep the links' load from the round in which the group's first workload was slowest.
  if (const double mean = measured.front().count() > 0 ? measured.front().mean() : 0;
      mean > phase_group.slowest_mean) {
    phase_group.slowest_mean = mean;
    phase_group.load = fabric_load(plan, record, measured);
  }
}

Summary Summarizer::summary() const {
  const Plan& plan = run_.plan;
  Summary summary{.run = run_, .phases_finished = phases_finished_};
  if (run_.state == RunState::running) {
    summary.run.reason = "the run is still going, or its controller was killed";
  }
  const AnalysisContext context(plan, seen_);
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const WorkloadSeries& series = seen_.series[index];
    summary.workloads.push_back({metrics_of(context, index), cores_of(plan, workload, series),
                                 slowest_link(workload, series.alone),
                                 slowest_link(workload, series.together),
                                 distribution_of(workload, series), seen_.uplinks[index]});
  }
  for (const PhaseGroup& phase_group : seen_.phase_groups) {
    if (phase_group.load && !phase_group.load->links.empty()) {
      summary.loads.push_back(*phase_group.load);
    }
  }
  summary.ports = port_rows(context);
  summary.clocks = clocks_.clocks();
  summary.start_spread = clocks_.start_spread();
  const Diagnosis diagnosis = diagnose(context);
  summary.findings = diagnosis.ranked();
  summary.missing_evidence = diagnosis.missing_evidence();
  summary.validity = Validity(run_, context, summary.findings);
  std::vector<Check> checks;
  Verdict worst = Verdict::none;
  for (const std::string& text : plan.checks) {
    const Check& check = checks.emplace_back(parse_check(text, plan));
    const Metric& metric = summary.workloads[check.workload].metrics.at(check.path);
    summary.checks.push_back(
        {text, with_limit(metric, check), summary.validity.judge(check, metric)});
    worst = std::max(worst, summary.checks.back().judgement.verdict);
    summary.workloads[check.workload].has_p99_check |=
        check.info.statistic != nullptr && check.info.statistic->in_round == &Round::p99;
  }
  summary.likely_cause = find_likely_cause(summary, checks);
  summary.scope = scope_of(context, summary.validity, summary.findings, checks);
  summary.verdict = summary.validity.verdict(worst);
  return summary;
}

Summary summarize(const StoredRun& run) {
  try {
    Summarizer summarizer(run.header());
    run.for_each_phase(
        [&](const PhaseRecord& record, const SampleReader& read) { summarizer.add(record, read); });
    return summarizer.summary();
  } catch (const std::out_of_range&) {
    fail("{} is damaged: its tables do not match its plan; use another copy",
         printable(run.path()));
  }
}

}  // namespace crosstalk::analysis
