#pragma once

#include <cstdint>

#include "core/util/units.h"

// What an agent's host and NICs can hold. The agent reports it when it has opened its ports. The
// defaults are those of a very large host, which a dry run assumes.

namespace crosstalk {

// The completion queue entries that a collective needs for each queue pair. A receiving end needs
// the most: eight arrivals, four signalled credits and a greeting.
inline constexpr std::uint64_t kCompletionsPerQueuePair = 13;

struct AgentLimits {
  std::uint32_t cores = 4096;  // The cores to which poll threads may be pinned.
  Bytes memory = 4096 * kGiB;
  std::uint64_t open_files = 1U << 20;
  // These are the lowest among the RDMA devices that the run uses.
  std::uint64_t queue_pairs = 1U << 18;
  std::uint64_t completion_queue_entries = (1U << 22) - 1;
};

}  // namespace crosstalk
