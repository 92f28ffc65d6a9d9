#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/store/run.h"
#include "analysis/studies/doctor/preflight.h"
#include "gen/controller/agents.h"
#include "gen/controller/discover_testbed.h"
#include "gen/controller/progress.h"
#include "gen/controller/switch_samplers.h"
#include "gen/discovery/flow_paths.h"
#include "gen/discovery/testbed.h"

// Takes a run's agents through the control protocol (gen/protocol/messages.h). A command constructs
// a coordinator, calls prepare() once, runs the preflight checks that it wants, and then calls
// run_phase() for each phase. Only run_phase(), run_trial() and run_flows() send load. All calls
// throw as Agents does.

namespace crosstalk::controller {

class RunCoordinator {
 public:
  struct PreflightResult {
    std::vector<PathResult> paths;
    SampledCounters counters;
  };

  // Connects to the agents, and checks that they have this program's version.
  RunCoordinator(const std::vector<Host>& hosts, const protocol::Access& access);
  // Stops any load first, and then stops reading the switches.
  ~RunCoordinator();

  // Both have one element for each host.
  const std::vector<Inventory>& inventories() const { return inventories_; }
  std::vector<analysis::NamedHostInfo> query_hosts(std::span<const protocol::QueryHost> queries);

  // Discovers the testbed and makes the plan. `requested` must have the constructor's hosts.
  // Returns warnings for the user. Everything below needs this call first.
  std::vector<std::string> prepare(const Plan& requested,
                                   FindSpines find_spines = FindSpines::if_crossed);
  const discovery::Testbed& testbed() const { return testbed_; }
  const Plan& plan() const { return *plan_; }
  SwitchSamplers& switches() const { return *switches_; }
  // Replaces the plan by a new one with another size, which invalidates references to the old one.
  void resize_collective(const protocol::ResizeCollective& resize);
  // The first call for a round may send probes. The result is valid until another round is asked
  // for.
  const std::vector<RoceFlow>& flows_in(std::uint32_t round);

  // Starts sampling every counter, and waits for `idle_time` to measure other traffic. The next
  // preflight check returns the samples.
  void watch_idle_network(Nanos idle_time);
  // A preflight check that connects every workload once, so that one which cannot connect is
  // refused before any load.
  PreflightResult try_connections();
  // A preflight check that sends a few packets from each rank to `peers` other ranks.
  PreflightResult check_paths(std::uint32_t peers);
  // A preflight check that sends nothing, and only returns the samples.
  PreflightResult read_counters() { return run_preflight({}); }
  discovery::RouteTracer tracer();

  analysis::PhaseRecord run_phase(const Phase& phase, ProgressLine& progress);
  // Runs one workload alone for `length`, with no warm-up.
  std::vector<RankResult> run_trial(std::uint32_t workload, Nanos length);
  // Runs steady flows between the plan's ranks, in place of its workloads. The result of each end
  // has its SteadyFlow::sender_end() or receiver_end() as its rank.
  analysis::PhaseRecord run_flows(std::span<const SteadyFlow> flows, const Timing& timing,
                                  ProgressLine& progress);
  // Stops all load at once, after a failure. If a phase was running, returns its counters.
  std::optional<analysis::PhaseRecord> halt();

 private:
  // Both take or return one command for each host.
  std::vector<protocol::Open> opens_for(const protocol::Open& open);
  void connect(std::span<const protocol::Open> opens);
  analysis::PhaseRecord apply_load(analysis::PhaseRecord record, const Timing& timing,
                                   ProgressLine& progress);
  void drain();
  protocol::Results collect_results();
  PreflightResult run_preflight(const protocol::Open& open);

  Agents agents_;
  std::vector<Inventory> inventories_;
  std::unique_ptr<SwitchSamplers> switches_;
  discovery::Testbed testbed_;
  std::unique_ptr<const Plan> plan_;
  discovery::SteeringLabels steering_labels_;
  std::optional<std::uint32_t> flows_round_;  // The round that flows_ belongs to.
  std::vector<RoceFlow> flows_;
  Time origin_ = Clock::now();  // Stored times are counted from here.
  std::optional<analysis::PhaseRecord> running_phase_;
};

}  // namespace crosstalk::controller
