#include "gen/controller/thread_tuner.h"

#include <algorithm>

namespace crosstalk::controller {
namespace {

constexpr Nanos kTrialLength = 1s;
constexpr int kMaxTrialsOfAWorkload = 3;

}  // namespace

ThreadTuner::ThreadTuner(Plan requested, const protocol::Access& access)
    : requested_(std::move(requested)), access_(access) {
  prepare(requested_);
  first_ = chosen_ = coordinator_->plan();
  adopt(choose({}));
}

Plan ThreadTuner::plan() const { return discovery::with_threads_of(chosen_, coordinator_->plan()); }

Plan ThreadTuner::choose(const discovery::TrialNeeds& needs) const {
  return discovery::choose_threads(first_, coordinator_->testbed(), needs);
}

void ThreadTuner::prepare(const Plan& requested) {
  coordinator_.reset();  // An agent serves one controller at a time.
  auto coordinator = std::make_unique<RunCoordinator>(requested.hosts, access_);
  warnings_ = coordinator->prepare(requested);
  coordinator_ = std::move(coordinator);
}

void ThreadTuner::adopt(Plan choice) {
  try {
    if (!discovery::has_same_threads(choice, chosen_)) {
      prepare(discovery::with_threads_of(choice, requested_));
    }
    chosen_ = std::move(choice);
  } catch (const AgentsFailed& refusal) {
    // Only opening a DPDK port shows whether it has enough queues and huge pages.
    if (refusal.agents_are_lost()) {
      throw;
    }
    prepare(discovery::with_threads_of(chosen_, requested_));
    warnings_.push_back(std::string("more threads were refused: ") + refusal.what());
    for (std::size_t index = 0; WorkloadPlan & workload : chosen_.workloads) {
      const WorkloadPlan& refused = choice.workloads[index++];
      workload.threads_reason =
          refused.threads == workload.threads ? refused.threads_reason : ThreadsReason::refused;
    }
    was_refused_ = true;
  }
}

bool ThreadTuner::is_limited_in_trial(std::uint32_t workload) {
  const Nanos length = std::min(kTrialLength, requested_.timing.phase);
  return discovery::was_limited_by_cores(coordinator_->plan().workloads[workload],
                                         coordinator_->run_trial(workload, length), length);
}

bool ThreadTuner::run_trials() {
  bool replaced = false;
  discovery::TrialNeeds needs;
  std::vector<std::uint32_t> candidates = all_workloads(first_);
  for (int trial = 0; trial < kMaxTrialsOfAWorkload && !was_refused_; ++trial) {
    std::vector<std::uint32_t> limited;
    for (const std::uint32_t index : candidates) {
      const WorkloadPlan& workload = chosen_.workloads[index];
      discovery::TrialNeeds doubled = needs;
      doubled[index] = 2 * workload.threads;
      if (workload.threads_reason != ThreadsReason::given &&
          discovery::may_saturate_a_core(workload) &&
          choose(doubled).workloads[index].threads > workload.threads &&
          is_limited_in_trial(index)) {
        needs = std::move(doubled);
        limited.push_back(index);
      }
    }
    if (limited.empty()) {
      break;
    }
    adopt(choose(needs));
    replaced = true;
    candidates = std::move(limited);
  }
  return replaced;
}

}  // namespace crosstalk::controller
