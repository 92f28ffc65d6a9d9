#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/plan/plan.h"

// How many threads a workload needs to fill its links, and how many it can use. The manual's page
// on performance gives the measurements behind the rates of a core.

namespace crosstalk {

// The highest payload rate that a rank must handle, sent and received together. Returns nothing if
// neither a link's rate nor a shuffle's `rate` is known.
std::optional<BitRate> peak_rank_rate(const WorkloadPlan& workload);
// The projected number of threads for peak_rank_rate(). It may exceed kMaxThreadsPerRank.
std::optional<std::uint32_t> threads_needed(const WorkloadPlan& workload);

// Returns the workload's spec for that many threads, in which default connections may be raised.
// Returns nothing if a thread would have no channel, no connection or no room for a block.
std::optional<WorkloadSpec> spec_for_threads(const WorkloadPlan& workload, std::uint32_t threads);

// A phrase that follows the number of threads, such as "as many as the free cores allow".
std::string_view describe(ThreadsReason reason);

}  // namespace crosstalk
