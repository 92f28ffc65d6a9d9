#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gen/commands/accept/flows/flow.h"
#include "gen/commands/run_folder.h"
#include "gen/controller/live_metrics.h"
#include "gen/controller/run_coordinator.h"

// Runs flows on the agents, and stores each run in a folder of its own. The connections to the
// agents and their open ports last from run to run, so a run costs the same at any number of hosts.

namespace crosstalk::accept {

class FlowSession final : public FlowRunner {
 public:
  // Called for every run. `why_broken` is empty unless the run broke, and then it has no flows.
  using Observer = std::function<void(const analysis::FlowRun& run, const std::string& why_broken)>;

  // The agents are contacted at the first call. `with_tcp_class` also opens the ports for flows
  // that are not of FlowClass::roce.
  FlowSession(const AcceptSetup& setup, bool with_tcp_class, const protocol::Access& access,
              const controller::RunFolder& folder, controller::LiveMetrics* metrics,
              Observer observer);

  std::vector<std::optional<std::uint32_t>> trace(std::span<const Flow> flows) override;
  // A stored run of the same name and flows is reused. A run that breaks is tried once more.
  analysis::FlowRun run(const std::string& name, std::span<const Flow> flows,
                        const Timing& timing) override;
  // The next call connects again, to the NICs that are then not excluded.
  void close() { coordinator_.reset(); }

 private:
  controller::RunCoordinator& coordinator();
  Plan requested_plan();
  SteadyFlow steady_flow_of(const Flow& flow, std::size_t number);
  analysis::FlowRun run_anew(analysis::FlowRun run, std::span<const Flow> flows,
                             const Timing& timing);
  void report_broken(analysis::FlowRun run, const std::string& reason);

  const AcceptSetup& setup_;
  bool with_tcp_class_;
  const protocol::Access& access_;
  const controller::RunFolder& folder_;
  controller::LiveMetrics* metrics_;
  Observer observer_;
  std::unique_ptr<controller::RunCoordinator> coordinator_;
  std::vector<std::uint32_t> ranks_;  // Each NIC's rank, which is the same in both workloads.
  std::vector<std::string> warnings_;
};

// The run in this folder, or nothing if the folder holds none that can be read.
std::optional<analysis::FlowRun> stored_flow_run(const controller::RunFolder& folder);

}  // namespace crosstalk::accept
