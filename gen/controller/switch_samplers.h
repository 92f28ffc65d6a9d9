#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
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

  // The rest may be called only while the sampling is stopped, and tells what it has shown so far.
  // The counters that each switch has, in the order of the constructor's switches.
  std::vector<std::set<counters::FoundCounter>> found_counters() const;
  // The longest known update interval of the byte counters by priority, or of those of whole ports.
  // It is zero if none is known, and unset if there are no such counters.
  std::optional<Nanos> refresh_of_bytes(bool by_priority) const;
  // Each port's peer, or an empty string.
  const std::map<PortId, std::string>& peers() const { return peers_; }
  bool has_ports_without_peers() const;
  // These apply to the ports that report no peer.
  void add_peers(const std::map<PortId, std::string>& peers);

 private:
  std::vector<SwitchPlan> switches_;
  std::map<PortId, std::string> peers_;
  std::map<PortId, std::string> added_peers_;
  std::deque<counters::Sampler> samplers_;
};

}  // namespace crosstalk::controller
