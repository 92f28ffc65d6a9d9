#pragma once

#include <optional>

#include "core/plan/plan.h"

namespace crosstalk {

// The payload that `port`'s link can carry each way in packets of `mtu`. Unknown without its rate.
std::optional<BitRate> link_payload_rate(const Port& port, TransportKind transport_kind,
                                         std::uint32_t mtu);
// The same, or its PCIe path where that is less.
std::optional<BitRate> payload_rate(const Port& port, TransportKind transport_kind,
                                    std::uint32_t mtu);

// Of a workload's packets, on a link of another speed than its ports'.
std::optional<BitRate> payload_rate_at(const WorkloadPlan& workload, std::optional<BitRate> speed);

// See WorkloadPlan::ceiling. Unknown unless every rank's port has a link rate.
std::optional<BitRate> ceiling_of(const WorkloadPlan& workload);
// The same for one ring of a collective that has a ring on each rail. Unknown if the rail is down.
std::optional<BitRate> ceiling_of_rail(const WorkloadPlan& collective, std::uint32_t rail);

// The most that a skewed shuffle can deliver if its hot receiver gets `hot_share` of the payload.
std::optional<BitRate> skewed_ceiling(const WorkloadPlan& shuffle, double hot_share);
// The share that the hot receiver gets while all senders send equally much.
double planned_hot_share(const WorkloadPlan& shuffle);

// Whether a perfect fabric would reach the ceiling. It would not under an incast whose receiver
// changes with each burst: only the receivers of open bursts are busy, and how many those are
// depends on how far the senders have drifted apart. Nor would a broadcast in a training step,
// whose rate is taken over the whole step.
bool ceiling_is_attainable(const WorkloadPlan& workload);

}  // namespace crosstalk
