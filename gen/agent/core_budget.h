#pragma once

#include <string>
#include <vector>

#include "gen/agent/ports.h"

// Assigns a core to each of a host's poll threads, or decides that they must share and sleep.

namespace crosstalk::agent {

struct CoreBudget {
  // The core of each poll thread. It is empty if there are too few, and threads then sleep when
  // idle.
  std::vector<host::Core> cores;
  std::vector<std::string> warnings;
  std::optional<std::uint32_t> spare_cpu;  // A CPU that no poll thread is pinned to.
  std::uint32_t offered = 0;               // How many cores poll threads could have had.
};

// Assigns the cores `listed` in --cores, or without that flag all of `usable` but the first.
// `numa_nodes` has the NUMA node of each poll thread's NIC. If there are too few cores, it throws
// when --cores was given, or when DPDK drives a real NIC, where sleeping would give wrong figures.
// A `cpu_limit` below the usable cores must also leave one core for the other threads.
CoreBudget budget_cores(const Plan& plan, std::span<const LocalRank> local_ranks,
                        std::span<const std::optional<std::uint32_t>> numa_nodes,
                        std::span<const host::Core> listed, std::span<const host::Core> usable,
                        std::optional<double> cpu_limit = std::nullopt);

}  // namespace crosstalk::agent
