#include "analysis/studies/compare/comparable.h"

#include <fmt/core.h>

namespace crosstalk::analysis {

std::string work_of(const WorkloadPlan& workload) {
  const std::string details = workload.visit(
      [](const CollectiveSpec& spec) {
        // A job's size depends on its protocols, and so on its links.
        return fmt::format("{} {} {}", spec.is_fsdp() ? "fsdp" : name_of(spec.op),
                           spec.job && spec.job->model ? spec.job->model->parameters : spec.size,
                           spec.step.value_or(TrainingStep{}).compute.count());
      },
      [](const ShuffleSpec& spec) { return std::to_string(spec.burst); },
      [](const ProbeSpec&) { return std::string(); });
  return fmt::format("{} {} {}", kind_name(workload), workload.ranks.size(), details);
}

bool is_starved(const Metrics& metrics) {
  constexpr double kStarvingSlowdown = 10;
  const auto value_of = [&](std::string_view path) {
    const Metric* metric = metrics.find(path);
    return metric != nullptr ? metric->value.value_or(0) : 0;
  };
  return value_of("slowdown.mean") >= kStarvingSlowdown ||
         (value_of("together.unfinished") > 0 && value_of("alone.unfinished") == 0) ||
         (value_of("together.overloaded") > 0 && value_of("alone.overloaded") == 0);
}

std::string why_figures_are_unproven(const Summary& summary) {
  for (const auto& [name, judgement] : summary.validity.requirements()) {
    if (judgement.verdict > Verdict::pass) {
      return judgement.reason;
    }
  }
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const Check always_met{.workload = index, .limit = 1, .info = {MetricInfo::Role::slowdown}};
    if (const Judgement judgement = summary.validity.judge(always_met, {1});
        judgement.verdict != Verdict::pass) {
      return judgement.reason;
    }
  }
  return {};
}

}  // namespace crosstalk::analysis
