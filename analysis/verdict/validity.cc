#include "analysis/verdict/validity.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/traffic.h"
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

// Beside the others a load may rightly give way, so only what it delivered alone counts.
std::string shortfall_alone(const WorkloadPlan& workload, const Series& alone) {
  if (alone.rounds().empty()) {
    return {};
  }
  const ShuffleSpec* shuffle = workload.shuffle();
  if (const auto each = shuffle != nullptr ? offered_rate(*shuffle) : std::nullopt) {
    const BitRate offered{each->per_second * sender_count(workload)};
    const BitRate delivered = goodput_of(workload, alone);
    if (delivered.per_second < kMinDelivered * offered.per_second) {
      std::string remedy;
      if (workload.ceiling && *workload.ceiling < offered) {
        remedy = "; ask for less, since its links carry " + format_rate(*workload.ceiling);
      } else if (shuffle->random_arrivals && !alone.overloaded()) {
        remedy = "; too few random bursts came, so lengthen plan.phase";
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
    return {Verdict::fail, fmt::format("Data was damaged on its way: {} of {} came out wrong",
                                       count_of(static_cast<std::size_t>(*wrong.value), "element"),
                                       workload.name)};
  }
  if (wrong.value) {
    return {Verdict::pass};
  }
  // Without checks nothing passes, so there is no pass to withhold.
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
  const Series& alone = context.seen.series[index].alone;
  Workload& workload = workloads_.emplace_back(Workload{plan.name});
  for (const PhaseKind phase : kBothPhases) {
    const Series& series = context.seen.series[index].*condition_of(phase);
    workload.phases.at(static_cast<std::size_t>(phase)) = {
        generator_limits(context, index, condition_of(phase)),
        series.unfinished() > 0 && !series.overloaded()};
  }
  workload.mostly_asleep =
      alone.count() > 0 && 2 * real(alone.maximum(&Counters::nap_ns)) > time_in_flight(plan, alone);
  if (plan.probe() != nullptr) {
    return;  // It is no load.
  }
  workload.weakness = shortfall_alone(plan, alone);
  for (const PhaseKind phase : kBothPhases) {
    for (const GeneratorLimit& limit : workload.in(phase).limits) {
      if (limit.kind != LimitKind::sleep) {
        workload.weakness +=
            (workload.weakness.empty() ? "" : ", and ") + host_limit_text(plan.name, phase, limit);
        return;
      }
    }
  }
}

void Validity::add_requirements(const AnalysisContext& context, std::span<const Finding> findings) {
  const Plan& plan = context.plan;
  for (const std::uint32_t index : all_workloads(plan)) {
    if (const WorkloadPlan& workload = plan.workloads[index]; workload.collective() != nullptr) {
      requirements_.push_back(
          {workload.name + ".wrong == 0", judge_sums(plan, workload, context.seen.series[index])});
    }
  }
  for (const Finding& finding : findings) {
    if (finding.code == FindingCode::above_ceiling) {
      impossible_rate_ = finding.evidence;
      requirements_.push_back(
          {"no rate is above its ceiling", {Verdict::inconclusive, finding.evidence}});
    } else if (finding.code == FindingCode::rail_down) {
      requirements_.push_back({"every rail is up", {Verdict::inconclusive, finding.evidence}});
    }
  }
}

std::string Validity::doubt_about_pass(const Check& check) const {
  if (!complete_) {
    return "the run did not finish";
  }
  if (check.info.role == Role::fact) {
    return {};
  }
  if (!impossible_rate_.empty()) {
    return impossible_rate_;
  }
  const Workload& own = workloads_.at(check.workload);
  for (const Workload& workload : workloads_) {
    const bool is_its_load =
        &workload == &own ? check.info.role == Role::counter : check.info.depends_on_others();
    if (is_its_load && !workload.weakness.empty()) {
      return "the load was too weak to show a fault: " + workload.weakness;
    }
  }
  if (check.info.role != Role::slowdown) {
    return {};
  }
  // A workload that its hosts hold back has time to spare, and so hides what the fabric costs it.
  if (const auto* limit = find_limit(own.in(PhaseKind::alone).limits, LimitKind::resource)) {
    return host_limit_text(own.name, PhaseKind::alone, *limit);
  }
  const auto* sleep = find_limit(own.in(PhaseKind::alone).limits, LimitKind::sleep);
  return own.mostly_asleep && sleep != nullptr ? host_limit_text(own.name, PhaseKind::alone, *sleep)
                                               : "";
}

// A weak load that still does too much harm is a true failure.
std::string Validity::doubt_about_failure(const Check& check, const Metric& metric) const {
  const Workload& own = workloads_.at(check.workload);
  const PhaseKind phase = check.info.phase.value_or(PhaseKind::together);
  const auto& [limits, stalled] = own.in(phase);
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
  // A fixed delay is there alone too, so only a resource that the others take explains a slowdown.
  const GeneratorLimit* limit =
      check.info.role == Role::slowdown ? find_limit(limits, LimitKind::resource) : &limits.front();
  return limit != nullptr ? host_limit_text(own.name, phase, *limit) : "";
}

Judgement Validity::judge(const Check& check, const Metric& metric) const {
  Judgement judgement = analysis::judge(check, metric);
  std::string doubt;
  if (judgement.verdict == Verdict::fail) {
    doubt = doubt_about_failure(check, metric);
  } else if (judgement.verdict == Verdict::pass || judgement.straddles) {
    doubt = doubt_about_pass(check);
  }
  return doubt.empty() ? judgement : Judgement{Verdict::inconclusive, doubt};
}

Verdict Validity::verdict(Verdict checks) const {
  for (const Requirement& requirement : requirements_) {
    // To meet a requirement is no pass: only a check can pass a run.
    if (requirement.judgement.verdict > Verdict::pass) {
      checks = std::max(checks, requirement.judgement.verdict);
    }
  }
  return checks;
}

}  // namespace crosstalk::analysis
