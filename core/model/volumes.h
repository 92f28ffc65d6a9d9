#pragma once

#include <algorithm>
#include <optional>

#include "core/algorithms/operations.h"
#include "core/plan/plan.h"

// How much a workload moves, and through which ports.

namespace crosstalk {

// Through one rank's port.
struct Traffic {
  double sent = 0;
  double received = 0;

  double maximum() const { return std::max(sent, received); }
  void operator+=(const Traffic& other) {
    sent += other.sent;
    received += other.received;
  }
};

inline constexpr Bytes kLargestCollective = 256 * kGiB;

// All-to-all needs staging for every peer on each.
constexpr std::uint32_t default_channels(Op op) { return op == Op::alltoall ? 1 : 2; }

// A size is a multiple of this, as in nccl-tests: an element, or 16 bytes for each rank.
Bytes size_unit(const CollectiveSpec& spec, std::uint32_t ranks);

double bus_factor(const WorkloadPlan& collective);

// Whether each rank's RDMA payload all goes to the next rank.
bool sends_only_to_next(const WorkloadPlan& workload);

// The mean rate at which one sender's bursts fall due, whether or not its `rate` lets them go.
BitRate demanded_rate(const ShuffleSpec& spec, Nanos every);
// The mean that one sender means to send. None for bursts back to back with no `rate`.
std::optional<BitRate> offered_rate(const ShuffleSpec& spec);
std::uint32_t sender_count(const WorkloadPlan& workload);

}  // namespace crosstalk
