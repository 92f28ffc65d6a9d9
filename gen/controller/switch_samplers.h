#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core/plan/plan.h"
#include "gen/counters/sampler.h"

// Reads the counters of a run's switches during each phase. Each switch has a Sampler, and so a
// thread, of its own, so that a slow switch delays no other.

namespace crosstalk::controller {

class SwitchSamplers {
 public:
  SwitchSamplers(std::vector<SwitchPlan> switches, std::optional<PauseLimit> pause_limit);

  // The times of the readings are counted from `origin`.
  void start(Time origin);
  // Throws if a port has been paused beyond the limit.
  void check() const;

  // There are three ways to end the sampling, and none of them waits.
  // After the load has drained: each switch is read until it next updates its counters.
  void end_load();
  // After a failure: each switch is read one last time.
  void read_once_more();
  // At once, even in the middle of a request.
  void abandon();

  // Whether finish() would return without waiting.
  bool have_ended() const;
  // Returns what was read. It also works out which switch ports lead to the plan's NICs, so that
  // later phases apply the pause limit only to ports that matter to this run.
  SampledCounters finish(const Plan& plan);

 private:
  std::vector<SwitchPlan> switches_;
  std::deque<counters::Sampler> samplers_;
};

}  // namespace crosstalk::controller
