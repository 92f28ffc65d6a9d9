#pragma once

#include <string>
#include <vector>

#include "gen/agent/ports.h"

namespace crosstalk::agent {

struct CoreBudget {
  std::vector<host::Core> cores;  // By lane; empty if the lanes must share, and so sleep.
  std::vector<std::string> warnings;
  std::optional<std::uint32_t> spare_cpu;  // One that no lane has, if they have their own.
};

// Deals the cores of --cores to a host's lanes, or else all of `usable` but the first. Throws where
// lanes that slept would give wrong figures, or where --cores has promised that they will not.
CoreBudget budget_cores(const Plan& plan, std::span<const LocalRank> local_ranks,
                        std::span<const std::optional<std::uint32_t>> numa_nodes,
                        std::span<const host::Core> listed, std::span<const host::Core> usable);

}  // namespace crosstalk::agent
