#pragma once

#include <cstdint>
#include <optional>

#include "core/plan/plan.h"

// A workload's ceiling is the highest rate that its ports allow, after packet headers and PCIe
// limits. NICs that share a PCIe link or a cable also share its rate. Results are reported as a
// share of it. Each function that returns an optional rate returns nothing if a link rate that it
// needs is unknown.

namespace crosstalk {

// The payload rate that the port's link can carry in each direction, in packets of `mtu`.
std::optional<BitRate> link_payload_rate(const Port& port, TransportKind transport_kind,
                                         std::uint32_t mtu);
// The lowest of link_payload_rate() and the payload rates of the port's PCIe links.
std::optional<BitRate> payload_rate(const Port& port, TransportKind transport_kind,
                                    std::uint32_t mtu);

// The payload rate of the workload's packets on a link of the given speed, such as an uplink.
std::optional<BitRate> payload_rate_at(const WorkloadPlan& workload, std::optional<BitRate> speed);

// The value for WorkloadPlan::ceiling. A probe has none.
std::optional<BitRate> ceiling_of(const WorkloadPlan& workload);
// The ceiling of one ring, for a collective with a ring on each rail. A lost rail has none.
std::optional<BitRate> ceiling_of_rail(const WorkloadPlan& collective, std::uint32_t rail);

// The ceiling of a skewed shuffle whose hot receiver gets `hot_share` of all payload.
std::optional<BitRate> skewed_ceiling(const WorkloadPlan& shuffle, double hot_share);
// The share of all payload that the hot receiver gets if every sender sends the same amount.
double planned_hot_share(const WorkloadPlan& shuffle);

// Whether a perfect fabric would reach the ceiling. It would not under an incast whose receiver
// changes with each burst: only the receivers of open bursts are busy, and how many those are
// depends on how far the senders have drifted apart. Nor would a job, a broadcast in a training
// step or a shuffle with stages, whose rates are taken over their idle times too.
bool ceiling_is_attainable(const WorkloadPlan& workload);

}  // namespace crosstalk
