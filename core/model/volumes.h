#pragma once

#include <algorithm>
#include <optional>

#include "core/algorithms/operations.h"
#include "core/plan/plan.h"

// How much data a workload sends, and at what rate.

namespace crosstalk {

// An amount of data, or a rate, in each direction of one rank's port.
struct Traffic {
  double sent = 0;
  double received = 0;

  double maximum() const { return std::max(sent, received); }
  void operator+=(const Traffic& other) {
    sent += other.sent;
    received += other.received;
  }
};

inline constexpr Bytes kMaxCollectiveSize = 256 * kGiB;

// All-to-all defaults to one channel, because each channel needs a staging buffer for every peer.
constexpr std::uint32_t default_channels(Op op) { return op == Op::alltoall ? 1 : 2; }

// A collective's size must be a multiple of this.
Bytes size_unit(const CollectiveSpec& spec, std::uint32_t ranks);

// nccl-tests' ratio of bus bandwidth to algorithm bandwidth.
double bus_factor(const WorkloadPlan& collective);

// Whether each rank's RDMA payload all goes to the next rank of a ring.
bool sends_only_to_next(const WorkloadPlan& workload);

// Whether the collective's ring or tree would rotate on hosts with the same number of NICs.
bool can_rotate(const CollectiveSpec& spec);

// The mean rate at which one sender's bursts become due, before the limit of `rate` is applied.
BitRate demanded_rate(const ShuffleSpec& spec, Nanos every);
// The mean rate that one sender tries to send. Returns nothing if the load is unlimited, that is,
// for back-to-back bursts without a `rate`.
std::optional<BitRate> offered_rate(const ShuffleSpec& spec);
std::uint32_t sender_count(const WorkloadPlan& workload);

}  // namespace crosstalk
