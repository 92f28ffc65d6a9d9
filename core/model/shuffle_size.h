#pragma once

#include <cstdint>
#include <optional>

#include "core/plan/plan.h"

// The limits on a shuffle's burst size, and how `load` derives a size or rate from the link speed.

namespace crosstalk {

inline constexpr Bytes kMaxBurstSize = 1024 * kGiB;

// The link speed that is assumed until the agents have reported theirs, and in a dry run.
inline constexpr BitRate kAssumedLinkRate{400e9};

// The maximum number of receivers that any one sender has. It is at least 1.
std::uint32_t max_receivers_per_sender(const WorkloadPlan& workload);
// The smallest burst that gives every connection a byte.
Bytes min_burst(const WorkloadPlan& workload, const ShuffleSpec& spec);

// Returns `spec` with the burst size or rate that its `load` requires. `link` is a payload rate.
ShuffleSpec sized_for_link(const WorkloadPlan& workload, ShuffleSpec spec, BitRate link);

// The payload rate of the median sender's link, so that one slow link does not change the load.
// Returns nothing unless every sender's port reports its rate.
std::optional<BitRate> sender_link_rate(const WorkloadPlan& shuffle);

}  // namespace crosstalk
