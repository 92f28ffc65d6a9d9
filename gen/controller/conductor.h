#pragma once

#include <vector>

#include "analysis/run.h"
#include "gen/controller/agents.h"
#include "gen/controller/progress.h"

namespace crosstalk::controller {

// Takes a run's agents through the protocol. It throws as Agents does.
class Conductor {
 public:
  // Reaches every agent, learns their ports, and connects every workload once, all without load.
  // So whatever can be refused is refused here.
  Conductor(Plan plan, const control::Key& key);

  // With its ports and ceilings.
  const Plan& plan() const { return plan_; }
  const std::vector<Inventory>& inventories() const { return inventories_; }
  // Each with the hosts that gave it.
  const std::map<std::string, std::vector<std::string>>& warnings() const { return warnings_; }

  analysis::PhaseRecord run_phase(const Phase& phase, ProgressLine& progress);

 private:
  void prepare();
  void connect(const Phase& phase);
  std::vector<RankResult> finish();

  Plan plan_;
  Agents agents_;
  std::vector<Inventory> inventories_;
  std::map<std::string, std::vector<std::string>> warnings_;
  Time ready_at_;
};

}  // namespace crosstalk::controller
