#include "analysis/verdict/validity.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/bulk_load.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using LimitKind = GeneratorLimit::Kind;
using Role = MetricInfo::Role;

constexpr std::array kBothPhases{PhaseKind::alone, PhaseKind::together};

std::string host_limit_text(std::string_view workload, PhaseKind phase,
                            const GeneratorLimit& limit) {
  return fmt::format("{} {} was limited by its hosts, not the fabric: {} on {}", workload,
                     name_of(phase), limit.evidence, list_briefly(limit.where));
}

// Says how the workload failed to deliver its load, or returns an empty string. Only the phases
// alone count, because QoS may be meant to make it yield to other workloads.
std::string shortfall_alone(const WorkloadPlan& workload, const Series& alone) {
  if (alone.rounds().empty()) {
    return {};
  }
  const ShuffleSpec* shuffle = workload.shuffle();
  if (const auto per_sender = shuffle != nullptr ? offered_rate(*shuffle) : std::nullopt) {
    const BitRate offered{per_sender->per_second * sender_count(workload)};
    const BitRate delivered = goodput_of(workload, alone);
    if (delivered.per_second < kMinDelivered * offered.per_second) {
      std::string remedy;
      if (workload.ceiling && *workload.ceiling < offered) {
        remedy = "; ask for less, because its links carry only " + format_rate(*workload.ceiling);
      } else if (shuffle->random_arrivals && !alone.overloaded()) {
        remedy = "; too few random bursts arrived, so lengthen plan.phase";
      }
      return fmt::format("{} alone delivered only {} of the {} that it was asked for{}",
                         workload.name, format_share(delivered.per_second / offered.per_second),
                         format_rate(offered), remedy);
    }
  }
  return alone.unfinished() > 0 && !alone.overloaded()
             ? fmt::format("{} stalled even when it ran alone", workload.name)
             : "";
}

// Whether a faster generator could have met a check that failed.
bool missed_for_speed(const Check& check, const Metric& metric) {
  const double value = metric.value.value_or(0);
  if (check.info.role == Role::rate) {
    return value <= check.limit && check.relation >= Relation::equal;
  }
  return (check.info.role == Role::time || check.info.role == Role::slowdown) &&
         value >= check.limit && check.relation <= Relation::equal;
}

Judgement judge_sums(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series) {
  const Metric wrong = checked_sums(workload, series).wrong;
  if (wrong.value && *wrong.value > 0) {
    return {Verdict::fail, fmt::format("Data was corrupted in transit: {} of {} came out wrong",
                                       count_of(static_cast<std::size_t>(*wrong.value), "element"),
                                       workload.name)};
  }
  if (wrong.value) {
    return {Verdict::pass};
  }
  // Unverified sums only prevent a pass, and a run without checks cannot pass anyway.
  return {plan.checks.empty() ? Verdict::none : Verdict::inconclusive,
          fmt::format("The sums of {} were not checked: {}", workload.name, wrong.reason)};
}

}  // namespace

Validity::Validity(const RunHeader& run, const AnalysisContext& context,
                   std::span<const Finding> findings)
    : complete_(run.state == RunState::complete) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    add_workload(context, index);
  }
  add_requirements(context, findings);
}

void Validity::add_workload(const AnalysisContext& context, std::size_t index) {
  const WorkloadPlan& plan = context.plan.workloads[index];
  const Series& alone = context.observed.series[index].alone;
  WorkloadEvidence& workload = workloads_.emplace_back(WorkloadEvidence{plan.name});
  for (const PhaseKind phase : kBothPhases) {
    const Series& series = context.observed.series[index].*series_selector(phase);
    workload.phases.at(static_cast<std::size_t>(phase)) = {
        generator_limits(context, index, series_selector(phase)),
        series.unfinished() > 0 && !series.overloaded()};
  }
  workload.mostly_asleep =
      alone.count() > 0 && 2 * real(alone.maximum(&Counters::nap_ns)) > time_in_flight(plan, alone);
  if (!is_bulk_load(plan)) {
    return;
  }
  workload.why_weak = shortfall_alone(plan, alone);
  for (const PhaseKind phase : kBothPhases) {
    for (const GeneratorLimit& limit : workload.in(phase).limits) {
      if (limit.kind != LimitKind::sleep) {
        workload.why_weak +=
            (workload.why_weak.empty() ? "" : ", and ") + host_limit_text(plan.name, phase, limit);
        return;
      }
    }
  }
}

void Validity::add_requirements(const AnalysisContext& context, std::span<const Finding> findings) {
  const Plan& plan = context.plan;
  for (const std::uint32_t index : all_workloads(plan)) {
    if (const WorkloadPlan& workload = plan.workloads[index]; workload.collective() != nullptr) {
      requirements_.push_back({workload.name + ".wrong == 0",
                               judge_sums(plan, workload, context.observed.series[index])});
    }
  }
  for (const Finding& finding : findings) {
    if (finding.code == FindingCode::above_ceiling) {
      impossible_rate_ = finding.evidence;
      requirements_.push_back(
          {"no rate is above its ceiling", {Verdict::inconclusive, finding.evidence}});
    } else if (finding.code == FindingCode::wrong_class) {
      wrong_class_ = finding.evidence;
      requirements_.push_back(
          {"traffic is in its class", {Verdict::inconclusive, finding.evidence}});
    } else if (finding.code == FindingCode::rail_down) {
      requirements_.push_back({"every rail is up", {Verdict::inconclusive, finding.evidence}});
    }
  }
}

std::string Validity::why_pass_is_unproven(const Check& check) const {
  if (!complete_) {
    return "the run did not finish";
  }
  if (check.info.role == Role::fact) {
    return {};
  }
  if (!impossible_rate_.empty()) {
    return impossible_rate_;
  }
  if (!wrong_class_.empty()) {
    return wrong_class_;
  }
  const WorkloadEvidence& checked = workloads_.at(check.workload);
  for (const WorkloadEvidence& workload : workloads_) {
    // A counter depends on the workload's own load. Other metrics may depend on the others' load.
    const bool check_needs_this_load =
        &workload == &checked ? check.info.role == Role::counter : check.info.depends_on_others();
    if (check_needs_this_load && !workload.why_weak.empty()) {
      return "the load was too weak to show a fault: " + workload.why_weak;
    }
  }
  if (check.info.role != Role::slowdown) {
    return {};
  }
  // A workload that its hosts limit leaves slack on the links, which hides the fabric's delays.
  if (const auto* limit = find_limit(checked.in(PhaseKind::alone).limits, LimitKind::resource)) {
    return host_limit_text(checked.name, PhaseKind::alone, *limit);
  }
  const auto* sleep = find_limit(checked.in(PhaseKind::alone).limits, LimitKind::sleep);
  return checked.mostly_asleep && sleep != nullptr
             ? host_limit_text(checked.name, PhaseKind::alone, *sleep)
             : "";
}

// A weak load does not excuse a failure: if even that does too much harm, the check fails.
std::string Validity::why_failure_is_unproven(const Check& check, const Metric& metric) const {
  const WorkloadEvidence& checked = workloads_.at(check.workload);
  const PhaseKind phase = check.info.phase.value_or(PhaseKind::together);
  const auto& [limits, stalled] = checked.in(phase);
  if (stalled || !missed_for_speed(check, metric)) {
    return {};
  }
  if (check.info.has_unattainable_ceiling) {
    return "even a perfect fabric would not reach this workload's ceiling; check its rate or its "
           "time instead";
  }
  if (limits.empty()) {
    return {};
  }
  // A fixed delay also affects the phases alone, so it cannot explain a slowdown. Only a resource
  // that the other workloads compete for can.
  const GeneratorLimit* limit =
      check.info.role == Role::slowdown ? find_limit(limits, LimitKind::resource) : &limits.front();
  return limit != nullptr ? host_limit_text(checked.name, phase, *limit) : "";
}

Judgement Validity::judge(const Check& check, const Metric& metric) const {
  Judgement judgement = analysis::judge(check, metric);
  std::string why_unproven;
  if (judgement.verdict == Verdict::fail) {
    why_unproven = why_failure_is_unproven(check, metric);
  } else if (judgement.verdict == Verdict::pass || judgement.straddles) {
    why_unproven = why_pass_is_unproven(check);
  }
  return why_unproven.empty() ? judgement : Judgement{Verdict::inconclusive, why_unproven};
}

Verdict Validity::verdict(Verdict worst_check) const {
  Verdict worst = worst_check;
  for (const Requirement& requirement : requirements_) {
    // A requirement can only worsen the verdict. Only a check can make a run pass.
    if (requirement.judgement.verdict > Verdict::pass) {
      worst = std::max(worst, requirement.judgement.verdict);
    }
  }
  return worst;
}

}  // namespace crosstalk::analysis
