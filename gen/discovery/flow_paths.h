#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "gen/discovery/spine_discovery.h"

// Works out the RoCE flows of each round: the flow label of each queue pair, and the spine that it
// takes. The label sets the UDP source port, and so the result of the switches' ECMP hash.
//
// Most flows get random labels. The agents draw those from the round's seed, and the controller
// repeats the draw here only to trace and record them.
//
// With balance = "ethereal", flows are steered instead. The switches' hash is unknown, so before
// the first round find_steering_labels() probes random labels between each pair of NICs until it
// has one for every usable spine. In each round, the connections from one NIC to one other leaf are
// spread evenly over those spines, and some are split over several queue pairs to make the shares
// equal (collectives/balance.h). Each queue pair gets the label that leads to its spine.

namespace crosstalk::discovery {

// A sending NIC and a receiver, both given as ranks of one workload.
struct NicPair {
  std::uint32_t workload = 0;
  std::uint32_t from = 0;
  std::uint32_t to = 0;

  auto operator<=>(const NicPair&) const = default;
};

using LabelBySpine = std::map<std::uint32_t, std::uint32_t>;
using SteeringLabels = std::map<NicPair, LabelBySpine>;

// Whether any RDMA collective sends from one leaf to another.
bool crosses_spines(const Plan& plan);

// Sends probes only if the plan has steered flows between leaves. Throws if they cannot be steered.
SteeringLabels find_steering_labels(const Plan& plan, const RouteTracer& tracer);

// Returns the flows of every RDMA collective, except one that has too many to record. If the
// topology allows tracing, it sends probes to find their spines.
std::vector<RoceFlow> flows_in_round(const Plan& plan, const SteeringLabels& labels,
                                     std::uint32_t round, const RouteTracer& tracer);

}  // namespace crosstalk::discovery
