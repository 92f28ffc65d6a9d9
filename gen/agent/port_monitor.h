#pragma once

#include <map>

#include "gen/agent/ports.h"
#include "gen/counters/sampler.h"

// Samples the counters of a run's ports on this host, and detects a link that goes down or stays
// paused.

namespace crosstalk::agent {

class PortMonitor {
 public:
  // `ports` must outlive this. `cpu` is one that no data-plane thread uses.
  PortMonitor(const Plan& plan, std::uint32_t host, const Ports& ports,
              std::optional<std::uint32_t> cpu);

  void start(Time origin);
  // Returns an interface whose link has gone down since the run began, however briefly.
  std::optional<std::string> failed_link() const;
  // Throws a SafetyAbort if a link is paused beyond the limit.
  void check_pauses() const;
  // The load has drained. finish() then waits for the next update of slow counters.
  void end_load();
  SampledCounters finish() { return sampler_ ? sampler_->finish() : SampledCounters{}; }

 private:
  std::optional<counters::Sampler> sampler_;
  std::map<std::string, std::string> links_;  // Each interface's link state when the run began.
};

}  // namespace crosstalk::agent
