#pragma once

#include <cstdint>

#include "core/util/units.h"

// How the staging buffer of a collective's link is divided into slots. A slot holds one message, so
// the number of slots is also the maximum number of messages in flight on the link.

namespace crosstalk::collectives {

// As in NCCL, a link of a Simple ring has a buffer of 4 MiB, which holds four messages.
inline constexpr Bytes kSliceBytes = kMiB;
inline constexpr std::size_t kSlots = 4;
// NCCL's NCCL_STEPS.
inline constexpr std::size_t kMaxSlots = 8;

struct StagingLayout {
  std::size_t slots = kSlots;  // A power of two, and at most kMaxSlots.
  Bytes slot_bytes = kSliceBytes;

  Bytes bytes() const { return slots * slot_bytes; }
  // The position in the buffer of the message with this number.
  Bytes offset_of(std::uint64_t message) const { return (message & (slots - 1)) * slot_bytes; }
};

// Sends and receives have NCCL's eight slots of 128 KiB for each peer and channel, within 16 MiB
// for all peers. So above 16 peers the slots become fewer, and above 128 the messages shrink. Above
// 512 peers each has one slot of 32 KiB.
StagingLayout pairwise_staging(std::uint32_t peers);

}  // namespace crosstalk::collectives
