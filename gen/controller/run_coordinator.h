#pragma once

#include <vector>

#include "analysis/store/run.h"
#include "analysis/studies/doctor/preflight.h"
#include "gen/controller/agents.h"
#include "gen/controller/progress.h"
#include "gen/controller/switches.h"
#include "gen/discovery/flow_planner.h"
#include "gen/discovery/leaf_discovery.h"

namespace crosstalk::controller {

// Takes agents through the protocol. It throws as Agents does. Only run_phase sends load.
class RunCoordinator {
 public:
  // What a step without load showed.
  struct PreflightResult {
    std::vector<PathResult> paths;
    Sampled counters;
  };

  RunCoordinator(const std::vector<Host>& hosts, const protocol::Access& access);
  // Stops any load first, and then gives up on the switches.
  ~RunCoordinator();

  const std::vector<Inventory>& inventories() const { return inventories_; }
  // By host.
  std::vector<analysis::NamedHostInfo> query_hosts(const std::vector<protocol::QueryHost>& orders);

  // Once. `plan` has the same hosts. Gives the agents' warnings.
  std::vector<std::string> prepare(Plan plan);
  // With its ports, ceilings and topology, and its ranks in their final order.
  const Plan& plan() const { return plan_; }
  // Traces the spines between all leaves, unless the plan's own flows have needed that.
  const std::vector<analysis::TracedRoute>& explore_spines();
  const std::vector<RoceFlow>& flows_in(std::uint32_t round) { return flows_.flows_in(round); }
  void resize_collective(const protocol::ResizeCollective& order);

  // Samples every counter until the next rehearsal ends, and first lets `quiet` pass.
  void listen(Nanos quiet);
  // Connects every workload once, so that whatever cannot connect is refused before any load.
  PreflightResult try_connections();
  // From each rank to `reach` others.
  PreflightResult check_paths(std::uint32_t reach);

  analysis::PhaseRecord run_phase(const Phase& phase, ProgressLine& progress);
  // After a failure: stops all load at once. Gives the counters of the phase that was running.
  std::optional<analysis::PhaseRecord> halt();

 private:
  std::vector<std::string> assign_ranks();
  std::vector<std::string> open_ports();
  void arrange();
  void size_shuffles();
  void open(const protocol::Open& order);
  void connect(const protocol::Open& order);
  void drain();
  protocol::Results collect();
  PreflightResult run_preflight(const protocol::Open& order);

  Plan plan_;
  Agents agents_;
  std::vector<Inventory> inventories_;
  std::unique_ptr<Switches> switches_;
  LeafDiscovery leaf_discovery_;
  SpineFinder spines_;
  std::optional<std::vector<analysis::TracedRoute>> routes_;
  FlowPlanner flows_{plan_, spines_};
  Time origin_ = Clock::now();
  std::optional<analysis::PhaseRecord> running_;
};

}  // namespace crosstalk::controller
