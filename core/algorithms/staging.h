#pragma once

#include "core/algorithms/schedule.h"
#include "core/plan/plan.h"

// How the staging buffer of a collective's link is divided into slots. A slot holds one message, so
// the number of slots is also the maximum number of messages in flight on the link.

namespace crosstalk::collectives {

// NCCL's NCCL_STEPS.
inline constexpr std::size_t kMaxSlots = 8;

struct StagingLayout {
  std::size_t slots = kSlots;  // A power of two, and at most kMaxSlots.
  Bytes slot_bytes = kSliceBytes;

  Bytes bytes() const { return slots * slot_bytes; }
  // The position in the buffer of the message with this number.
  Bytes offset_of(std::uint64_t message) const { return (message & (slots - 1)) * slot_bytes; }
};

// A channel of an all-to-all divides 16 MiB in each direction among its peers. As the peers grow in
// number, the messages shrink to NCCL's 128 KiB, then the slots become fewer, and above 129 ranks
// the messages shrink again. Above 513 ranks each peer has one slot of 32 KiB.
StagingLayout all_to_all_staging(std::uint32_t ranks);

// The layout of each end of each of the collective's links between hosts.
StagingLayout staging_of(const WorkloadPlan& collective);

}  // namespace crosstalk::collectives
