#pragma once

#include <vector>

#include "core/net/introductions.h"
#include "core/plan.h"

namespace crosstalk::etl {

// A thread's connections in a shuffle, and the block that each carries in every burst.
struct Pattern {
  std::vector<StreamKey> outgoing;
  std::vector<StreamKey> incoming;
  std::vector<Bytes> blocks;  // By stream: outgoing, then incoming.
};

// Each sender divides its burst among the other receivers, then among its connections to each. The
// blocks add up to the burst exactly. Connections are dealt to threads, alike at both ends.
Pattern all_to_all(const WorkloadPlan& workload, std::uint32_t rank, std::uint32_t thread = 0);

}  // namespace crosstalk::etl
