#pragma once

#include <string>

#include "analysis/store/run.h"
#include "gen/commands/run_folder.h"
#include "gen/commands/run_outcome.h"
#include "gen/controller/live_metrics.h"
#include "gen/protocol/access.h"

// `crosstalk run`: runs every phase of a plan and stores the samples. `budget`, `matrix` and
// `accept` call it for each of their runs.

namespace crosstalk::controller {

struct ProgressOptions {
  // Whether to print the plan, its warnings and a line for each phase, besides the progress bar.
  bool print_details = true;
  LiveMetrics* metrics = nullptr;
};

// Whether to find the NICs' switch ports from byte counters, which takes a few seconds of light
// traffic.
enum class FindSwitchPorts : std::uint8_t { if_unknown, never };

// `header.plan` is the requested plan. The plan that is made from it for this testbed is run, and
// stored in `folder` phase by phase. This throws only before any load has been sent; a later
// failure is in the outcome. With `only_round`, just that round is run, and it is stored as a run
// of one round.
RunOutcome run(analysis::RunHeader header, const protocol::Access& access, RunFolder& folder,
               ProgressOptions progress_options,
               FindSwitchPorts find_ports = FindSwitchPorts::if_unknown,
               std::optional<std::uint32_t> only_round = std::nullopt);

// Returns the plan for this testbed, with its ceilings. It prints any warnings, and throws if a
// workload cannot connect. It sends no load.
Plan plan_after_preflight(const Plan& requested, const protocol::Access& access);

}  // namespace crosstalk::controller
