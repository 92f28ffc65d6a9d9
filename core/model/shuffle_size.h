#pragma once

#include "core/plan/plan.h"

// The size of a shuffle's bursts: their limits, and how `load` sets it from the links' speed.

namespace crosstalk {

inline constexpr Bytes kLargestBurst = 1024 * kGiB;

// The speed that a link is taken to have until its agent has answered, as in a dry run.
inline constexpr BitRate kAssumedLinkRate{400e9};

// The most receivers that a sender has; at least 1.
std::uint32_t peers_of(const WorkloadPlan& workload);
// The smallest burst that gives every connection a byte.
Bytes min_burst(const WorkloadPlan& workload, const ShuffleSpec& spec);

// `spec` with the burst or rate that its `load` calls for, on links that carry `link` of payload.
ShuffleSpec sized_for_link(const WorkloadPlan& workload, ShuffleSpec spec, BitRate link);

// The payload rate of the median sender's link, so that one slow link changes no size. Unknown
// unless every sender's port tells its rate.
std::optional<BitRate> sender_link_rate(const WorkloadPlan& shuffle);

}  // namespace crosstalk
