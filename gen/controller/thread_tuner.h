#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gen/controller/run_coordinator.h"
#include "gen/discovery/choose_threads.h"

// Prepares a run's agents with the threads that gen/discovery/choose_threads.h chooses. An agent
// fixes its threads and its ports' queues when it opens the ports, so each change of the threads
// takes new connections to the agents, and a new RunCoordinator.

namespace crosstalk::controller {

class ThreadTuner {
 public:
  // Prepares the agents with the threads that the links' rates call for. It sends no load, and
  // throws as RunCoordinator does. `access` must outlive this.
  ThreadTuner(Plan requested, const protocol::Access& access);

  // Briefly runs each workload that could have more threads, and doubles the threads of those that
  // their cores limit, a few times at most. Returns whether it replaced the coordinator.
  bool run_trials();

  // Neither of these may be called once run_trials() has thrown.
  RunCoordinator& coordinator() const { return *coordinator_; }
  // The coordinator's plan, with the reasons for its threads.
  Plan plan() const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Plan choose(const discovery::TrialNeeds& needs) const;
  void prepare(const Plan& requested);
  // If an agent refuses the choice, all keep the previous one.
  void adopt(Plan choice);
  bool is_limited_in_trial(std::uint32_t workload);

  Plan requested_;
  const protocol::Access& access_;
  std::unique_ptr<RunCoordinator> coordinator_;
  std::vector<std::string> warnings_;
  Plan first_;  // The plan with its ports, before any thread was added.
  Plan chosen_;
  bool was_refused_ = false;
};

}  // namespace crosstalk::controller
