#pragma once

#include <optional>
#include <span>

#include "analysis/studies/sweep/sweep.h"
#include "gen/commands/flags.h"
#include "gen/scenario/hosts.h"

// Declares the flags of `crosstalk sweep`, and turns them into a `SweepPlan`. Every flag of
// nccl-tests is recognised, so that an existing command line works or gets a clear error.

namespace crosstalk::scenario {

std::span<const FlagInfo> sweep_flags();

struct SweepInput {
  FlagValues flags;
  FlagValues environment;      // The variables whose names begin with NCCL_.
  std::optional<Plan> beside;  // The --beside scenario, which also supplies the hosts.
  HostList host_list;
  bool is_dry_run = false;
};

// Contacts no agent. Throws one Error that lists every problem.
analysis::SweepPlan resolve_sweep(const SweepInput& input);

}  // namespace crosstalk::scenario
