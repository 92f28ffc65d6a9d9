#pragma once

#include "gen/scenario/workloads.h"

namespace crosstalk::scenario {

inline constexpr Bytes kLargestBurst = 1024 * kGiB;

// How bytes cross: the preset, connections, blocks and TCP's manner. `workload` has its ranks.
void read_transfers(Section& section, const WorkloadPlan& workload, ShuffleSpec& spec);

// The most receivers that a sender has; at least 1.
std::uint32_t peers_of(const WorkloadPlan& workload);
// That gives every connection a byte.
Bytes least_burst(const WorkloadPlan& workload, const ShuffleSpec& spec);

}  // namespace crosstalk::scenario
