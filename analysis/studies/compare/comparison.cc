#include "analysis/studies/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/finding_text.h"
#include "analysis/format/line_diff.h"
#include "analysis/format/text_format.h"
#include "analysis/metrics/metric_table.h"
#include "analysis/studies/compare/acceptance_changes.h"
#include "analysis/studies/compare/comparable.h"
#include "core/model/description.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// The other metrics mostly repeat this one, so it gets much of the significance level.
constexpr std::string_view kMainMetric = "together.time_us.mean";
constexpr double kMainMetricWeight = 10;

// Returns the worst change among the deciding metrics that could be tested.
Change overall(std::span<const ComparedMetric> metrics) {
  std::optional<Change> worst;
  for (const ComparedMetric& metric : metrics) {
    if (metric.decides && metric.p_value) {
      worst = std::max(worst.value_or(metric.change), metric.change);
    }
  }
  return worst.value_or(Change::inconclusive);
}

// Describes the metric behind the verdict, and then the first metric that changed for each other
// subject.
Sentences reasons_for(const Comparison& comparison) {
  Sentences reasons;
  std::set<std::string> described;
  const auto describe_first = [&](const auto& selects) {
    for (const ComparedMetric& metric : comparison.metrics) {
      if (selects(metric) && described.insert(metric.subject).second) {
        reasons.push_back(sentence_about(metric));
      }
    }
  };
  const auto deciding = std::ranges::find_if(comparison.metrics, [&](const ComparedMetric& each) {
    return each.decides && each.change == comparison.verdict;
  });
  if (deciding != comparison.metrics.end()) {
    describe_first([&](const ComparedMetric& each) { return &each == &*deciding; });
  }
  describe_first([](const ComparedMetric& each) { return each.change >= Change::better; });
  describe_first([](const ComparedMetric& each) { return each.path == kMainMetric; });
  if (reasons.empty()) {
    reasons.emplace_back("The two have no metric of a collective in common.");
  }
  return reasons;
}

// Pairs the files by name. If each side has exactly one file, those two are paired whatever their
// names.
void compare_attachments(std::span<const NamedText> before, std::span<const NamedText> after,
                         Comparison& comparison) {
  const bool one_each = before.size() == 1 && after.size() == 1;
  std::map<std::string, std::array<const NamedText*, 2>> pairs;
  for (std::size_t side = 0; const std::span<const NamedText> files : {before, after}) {
    for (const NamedText& file : files) {
      pairs[one_each ? "" : file.name].at(side) = &file;
    }
    ++side;
  }
  for (const auto& [name, files] : pairs) {
    const auto [first, second] = files;
    if (first == nullptr || second == nullptr) {
      comparison.differences.push_back(
          {"attachment", {}, first != nullptr ? name : "", second != nullptr ? name : ""});
    } else {
      comparison.attachments.push_back(
          {first->name == second->name ? first->name : first->name + " and " + second->name,
           changed_lines(first->text, second->text)});
    }
  }
}

void warn_if(bool applies, std::string_view warning, Comparison& comparison) {
  if (applies) {
    comparison.warnings.emplace_back(warning);
  }
}

constexpr std::string_view kOneIsEmulated = "one is emulated, and the other is not";

// Returns the metrics that the table marks for comparison: first those of the phases together, then
// those of the phases alone, and then the slowdowns.
std::vector<ComparedMetric> metrics_to_compare() {
  std::vector<ComparedMetric> all;
  for (const MetricPlace& place :
       {MetricPlace{PhaseKind::together}, MetricPlace{PhaseKind::alone}, MetricPlace{}}) {
    for (const MetricDefinition& definition : kMetricTable) {
      const std::string_view title = definition.options.compared_as;
      if (!title.empty() && definition.is_per_phase() == place.phase.has_value()) {
        std::string full_title(title);
        if (const auto phase = place.phase) {
          full_title += fmt::format(" {}", name_of(*phase));
        }
        all.push_back({.path = path_of(definition, place),
                       .title = std::move(full_title),
                       .unit = definition.unit,
                       .better = definition.better});
      }
    }
  }
  return all;
}

// If every sample overlapped a burst, the slowdown during bursts only repeats the mean slowdown.
bool has_time_between_bursts(const WorkloadSummary& workload) {
  return workload.metrics.at("between_bursts.count").value > 0;
}

void add_workload(const ComparedMetric& common, const WorkloadSummary& before,
                  const WorkloadSummary& after, Comparison& comparison) {
  for (ComparedMetric metric : metrics_to_compare()) {
    const Metric* first = before.metrics.find(metric.path);
    const Metric* second = after.metrics.find(metric.path);
    if (first == nullptr || second == nullptr || (!first->value && !second->value)) {
      continue;
    }
    metric.info = before.metrics.entry(metric.path)->info;
    if (metric.info.needs_burst_times && !has_time_between_bursts(before) &&
        !has_time_between_bursts(after)) {
      continue;
    }
    metric.subject = common.subject;
    metric.decides = common.decides;
    metric.weight = metric.path == kMainMetric ? kMainMetricWeight : 1;
    metric.before = *first;
    metric.after = *second;
    metric.rounds_before = before.distribution.rounds_of(metric.path);
    metric.rounds_after = after.distribution.rounds_of(metric.path);
    metric.reason = common.reason;
    if (!first->value || !second->value) {
      metric.reason = first->value ? "after, " + second->reason : "before, " + first->reason;
    }
    comparison.metrics.push_back(std::move(metric));
  }
  comparison.charts.push_back(
      tail_chart(common.subject, {tail_line("together, after", after.distribution.together),
                                  tail_line("together, before", before.distribution.together),
                                  tail_line("alone, after", after.distribution.alone),
                                  tail_line("alone, before", before.distribution.alone)}));
}

void add_workloads(const Summary& before, const Summary& after, Comparison& comparison) {
  const std::vector<WorkloadPlan>& workloads_before = before.run.plan.workloads;
  const std::vector<WorkloadPlan>& workloads_after = after.run.plan.workloads;
  const auto is_collective = [](const WorkloadPlan& each) { return each.collective() != nullptr; };
  for (std::size_t index = 0; index < workloads_before.size(); ++index) {
    const WorkloadPlan& first = workloads_before[index];
    const auto second = std::ranges::find(workloads_after, first.name, &WorkloadPlan::name);
    if (second == workloads_after.end()) {
      comparison.warnings.push_back(fmt::format("only the first run has {}", first.name));
      continue;
    }
    ComparedMetric common{
        .subject = first.name,
        .decides = is_collective(first) || std::ranges::none_of(workloads_before, is_collective)};
    if (work_of(first) != work_of(*second)) {
      common.reason = "the workload's operation, size or ranks differ between the runs";
      comparison.warnings.push_back(
          fmt::format("{} changed from {} to {}", first.name, describe(first), describe(*second)));
    }
    add_workload(common, before.workloads[index], after.workloads[second - workloads_after.begin()],
                 comparison);
  }
  for (const WorkloadPlan& second : workloads_after) {
    warn_if(std::ranges::count(workloads_before, second.name, &WorkloadPlan::name) == 0,
            fmt::format("only the second run has {}", second.name), comparison);
  }
}

// A slowdown also rises when the time alone falls, which is harmless. So slowdowns do not count
// towards the verdict if the workload's results alone changed.
void ignore_slowdowns_if_baseline_changed(std::span<ComparedMetric> metrics) {
  std::set<std::string> moved;
  for (const ComparedMetric& metric : metrics) {
    if (metric.info.phase == PhaseKind::alone && metric.change >= Change::better) {
      moved.insert(metric.subject);
    }
  }
  for (ComparedMetric& metric : metrics) {
    metric.decides &=
        metric.info.role != MetricInfo::Role::slowdown || !moved.contains(metric.subject);
  }
}

// A slowdown is left out, because the times already show any change in it.
void list_gains_and_losses(const std::string& workload, Comparison& comparison) {
  Change worst = Change::same;
  bool is_probably_worse = false;
  for (const ComparedMetric& metric : comparison.metrics) {
    if (metric.subject != workload || !metric.p_value || !(metric.info.phase || metric.decides)) {
      continue;
    }
    worst = std::max(worst, metric.change);
    is_probably_worse |=
        metric.path == kMainMetric && metric.ratio.value > 1 + comparison.margin &&
        contrast(metric.rounds_before, metric.rounds_after).p_value < kSignificanceLevel;
  }
  if (worst == Change::worse) {
    comparison.lost.push_back(workload);
  } else if (is_probably_worse) {
    comparison.probably_lost.push_back(workload);
  } else if (worst == Change::better) {
    comparison.gained.push_back(workload);
  }
}

Sentences check_changes_between(const Summary& before, const Summary& after) {
  Sentences changes;
  for (const CheckResult& check : after.checks) {
    const auto earlier = std::ranges::find(before.checks, check.text, &CheckResult::text);
    if (earlier != before.checks.end() && earlier->judgement.verdict != check.judgement.verdict) {
      changes.push_back(fmt::format("The check “{}” went from {} to {}.", check.text,
                                    name_of(earlier->judgement.verdict),
                                    name_of(check.judgement.verdict)));
    } else if (check.judgement.verdict == Verdict::fail) {
      changes.push_back(fmt::format("The check “{}” {}: {}.", check.text,
                                    earlier != before.checks.end() ? "still fails" : "fails",
                                    measured_text(check.metric)));
    }
  }
  return changes;
}

std::set<std::string> host_names(const Plan& plan) {
  std::set<std::string> names;
  for (const Host& host : plan.hosts) {
    names.insert(host.name);
  }
  return names;
}

Comparison::Side side_of(const Summary& summary) {
  const RunHeader& run = summary.run;
  return {"",           run.plan.name, run.started_at, run.note, summary.verdict, summary.findings,
          summary.scope};
}

Comparison::Side side_of(const Acceptance& acceptance) {
  return {"",
          "acceptance",
          acceptance.started_at,
          acceptance.note,
          acceptance.verdict(),
          acceptance.findings,
          {.not_tested = acceptance.scope.not_tested}};
}

// Returns the median of the results, and the values of all their rounds.
std::pair<Metric, std::vector<double>> pool(std::span<const TestResult* const> outcomes) {
  std::vector<double> rounds;
  bool all_have_rounds = true;
  for (const TestResult* outcome : outcomes) {
    all_have_rounds &= !outcome->rounds.empty();
    std::ranges::copy(outcome->rounds, std::back_inserter(rounds));
  }
  const TestResult* median = median_result(outcomes);
  return {median == nullptr ? Metric{} : Metric{median->value},
          all_have_rounds ? rounds : std::vector<double>{}};
}

std::vector<std::string> stage_names(const Acceptance& acceptance) {
  std::vector<std::string> names;
  std::ranges::transform(acceptance.stages, std::back_inserter(names), &StageResult::name);
  return names;
}

}  // namespace

Comparison compare(const Summary& before, const Summary& after, double margin) {
  const Plan& first = before.run.plan;
  const Plan& second = after.run.plan;
  Comparison comparison{side_of(before), side_of(after), margin,
                        is_emulated(first) || is_emulated(second)};
  warn_if(is_emulated(first) != is_emulated(second), kOneIsEmulated, comparison);
  warn_if(host_names(first) != host_names(second), "they ran on different hosts", comparison);
  for (const auto& [which, summary] : {std::pair{"first", &before}, {"second", &after}}) {
    const auto has = [summary = summary](FindingCode code) {
      return std::ranges::count(summary->findings, code, &Finding::code) > 0;
    };
    warn_if(!summary->complete(),
            fmt::format("the {} run is partial, {}", which, incomplete_run_text(*summary)),
            comparison);
    warn_if(
        has(FindingCode::generator_limited),
        fmt::format("in the {} run the hosts, not the fabric, limited a workload's rate", which),
        comparison);
    warn_if(has(FindingCode::wrong_sum), fmt::format("in the {} run, sums came out wrong", which),
            comparison);
  }
  add_workloads(before, after, comparison);
  judge_changes(comparison.metrics, margin);
  ignore_slowdowns_if_baseline_changed(comparison.metrics);
  comparison.verdict = overall(comparison.metrics);
  comparison.reasons = reasons_for(comparison);
  for (const std::uint32_t index : all_workloads(second)) {
    list_gains_and_losses(second.workloads[index].name, comparison);
    if (is_starved(after.workloads[index].metrics)) {
      comparison.starved.push_back(second.workloads[index].name);
    }
  }
  comparison.check_changes = check_changes_between(before, after);
  comparison.differences = differences_between(metadata_of(before), metadata_of(after));
  compare_attachments(before.run.attachments, after.run.attachments, comparison);
  return comparison;
}

Comparison compare(const Acceptance& before, const Acceptance& after, double margin) {
  Comparison comparison{side_of(before), side_of(after), margin, before.emulated || after.emulated};
  warn_if(before.emulated != after.emulated, kOneIsEmulated, comparison);
  warn_if(!std::ranges::includes(std::set(after.nics.begin(), after.nics.end()),
                                 std::set(before.nics.begin(), before.nics.end())),
          "the second leaves out some NICs of the first", comparison);
  warn_if(before.transport != after.transport || before.quick != after.quick ||
              before.profile != after.profile || stage_names(before) != stage_names(after),
          "their transports, stages, lengths or profiles differ", comparison);
  warn_if(before.fabric.links.empty() != after.fabric.links.empty(),
          "only one of the two has results for each link", comparison);
  warn_if(before.state != RunState::complete || after.state != RunState::complete,
          "one of the two tests did not finish", comparison);
  const auto tests_after = after.results_by_title();
  for (const std::vector<const TestResult*>& outcomes : before.results_by_title()) {
    const TestResult& first = *outcomes.front();
    const auto second = std::ranges::find(tests_after, first.title(),
                                          [](const auto& each) { return each.front()->title(); });
    if (second == tests_after.end()) {
      continue;
    }
    const Unit unit = info_of(first.test).unit;
    ComparedMetric metric{first.title(), std::string(info_of(first.test).code),
                          unit == Unit::share ? "share of the ceiling" : "time", unit,
                          info_of(first.test).traffic == TestTraffic::ring};
    metric.subject_is_title = true;
    metric.better = unit == Unit::share ? Better::higher : Better::lower;
    if (measured_differently(first.test, before, after)) {
      metric.reason = "the two tests measured it with different traffic";
    }
    std::tie(metric.before, metric.rounds_before) = pool(outcomes);
    std::tie(metric.after, metric.rounds_after) = pool(*second);
    comparison.metrics.push_back(std::move(metric));
  }
  judge_changes(comparison.metrics, margin);
  comparison.verdict = overall(comparison.metrics);
  comparison.reasons = reasons_for(comparison);
  apply_fault_changes(before, after, comparison);
  comparison.differences = differences_between(before.facts, after.facts);
  std::ranges::move(link_differences(before.fabric, after.fabric),
                    std::back_inserter(comparison.differences));
  if (before.classes != after.classes) {
    comparison.differences.push_back(
        {"classes", {}, join(before.classes, "; "), join(after.classes, "; ")});
  }
  compare_attachments(before.attachments, after.attachments, comparison);
  return comparison;
}

}  // namespace crosstalk::analysis
