#include "gen/scenario/fit_timing.h"

#include "core/model/collective_traffic.h"
#include "core/model/job_layout.h"
#include "core/model/shuffle_size.h"
#include "gen/scenario/switches.h"
#include "gen/scenario/workloads/collective_keys.h"

namespace crosstalk::scenario {
namespace {

// A phase then has samples before, during and after a burst.
constexpr int kStepsInPhase = 5;

Nanos whole_seconds(Nanos time) { return std::chrono::ceil<std::chrono::seconds>(time); }

// Returns zero unless the workload is a job without errors.
Nanos ideal_step_of(std::span<const Host> hosts, WorkloadPlan workload) {
  if (workload.job() == nullptr || workload.collective()->size == 0) {
    return 0ns;
  }
  place_job_on_assumed_nics(hosts, workload);
  const Host& first = hosts[workload.ranks.front().host];
  return CollectiveTraffic(workload).ideal_time(
      first.settings.link_rate.value_or(kAssumedLinkRate));
}

}  // namespace

void fit_timing(const Node* plan_table, Plan& plan, Problems& problems) {
  const Node* phase = plan_table != nullptr ? plan_table->find("phase") : nullptr;
  const Node* deadline = plan_table != nullptr ? plan_table->find("deadline") : nullptr;
  Timing& timing = plan.timing;
  Nanos step{};
  Nanos stages{};
  for (const WorkloadPlan& workload : plan.workloads) {
    step = std::max(step, ideal_step_of(plan.hosts, workload));
    if (const ShuffleSpec* spec = workload.shuffle(); spec != nullptr && !spec->stages.empty()) {
      stages = std::max(stages, spec->every.value_or(0ns));
    }
  }
  if (phase == nullptr) {
    timing.phase = std::max(
        {timing.phase, phase_needed_by(plan.switches), whole_seconds(kStepsInPhase * step)});
    // A part of a period would give some stages more weight than they have in the job.
    timing.phase =
        stages > 0ns ? divide_up(timing.phase.count(), stages.count()) * stages : timing.phase;
  } else if (timing.phase < stages) {
    problems.add(phase->place, fmt::format("phase: a shuffle's stages take {}, which must fit in a "
                                           "phase; remove this key",
                                           format_duration(stages)));
  }
  // Beside another load, a step may take twice as long.
  const Nanos needed = whole_seconds(2 * kStepsInDeadline * step);
  if (deadline == nullptr) {
    timing.deadline = std::max(timing.deadline, needed);
  } else if (timing.deadline < kStepsInDeadline * step) {
    problems.add(deadline->place,
                 fmt::format("deadline: the last steps of a phase would miss it; remove this key, "
                             "or write {} or more",
                             format_duration(needed)));
  }
  for (WorkloadPlan& workload : plan.workloads) {
    if (auto* spec = std::get_if<ShuffleSpec>(&workload.spec)) {
      spec->once_per_phase = spec->every > timing.phase && !spec->aim && !spec->ingest;
    }
  }
}

}  // namespace crosstalk::scenario
