#pragma once

#include <span>

#include "analysis/studies/sweep/sweep.h"
#include "gen/commands/flags.h"
#include "gen/scenario/hosts.h"

namespace crosstalk::scenario {

// nccl-tests' flags, and a few of our own.
std::span<const FlagInfo> sweep_flags();

struct SweepInput {
  FlagValues flags;
  FlagValues environment;      // What begins with NCCL_.
  std::optional<Plan> beside;  // Its hosts are then the sweep's.
  HostList host_list;
};

// Contacts nothing. Throws one Error with every problem.
analysis::SweepPlan resolve_sweep(const SweepInput& input);

}  // namespace crosstalk::scenario
