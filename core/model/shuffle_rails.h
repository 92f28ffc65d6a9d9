#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"

// A shuffle on several NICs of each host. Each NIC is a rank, and exchanges data only with the
// ranks of its own rail, so every rail runs a copy of the shuffle.

namespace crosstalk {

// Repeats the shuffle's ranks, which must not name NICs, on each of their hosts' NICs. An ingest's
// batches are divided among the rails. Throws if the hosts have different numbers of NICs.
void spread_over_rails(std::span<const Host> hosts, WorkloadPlan& shuffle,
                       std::span<const std::vector<std::string>> nics_by_host);

inline std::uint32_t ranks_per_rail(const WorkloadPlan& workload) {
  return workload.rank_count() / workload.shuffle_rails();
}

// The part of the shuffle that runs on one rail, as a shuffle of its own.
WorkloadPlan shuffle_on_rail(const WorkloadPlan& shuffle, std::uint32_t rail);

// Whether the rank is the hot receiver of its rail.
bool is_hot_rank(const WorkloadPlan& workload, std::size_t rank);

// Throws the error for hosts that must have the same number of NICs, and do not.
[[noreturn]] void refuse_unequal_nics(const Host& fewer, std::size_t few, const Host& more,
                                      std::size_t many);

}  // namespace crosstalk
