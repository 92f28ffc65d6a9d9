#pragma once

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <vector>

#include "core/net/introductions.h"
#include "core/units.h"

namespace crosstalk::collectives {

// NCCL's staging buffer for one connection: 4 MiB, as four slices that are one message each.
inline constexpr Bytes kSliceBytes = kMiB;
inline constexpr std::size_t kSlots = 4;

// Indices into a schedule's `inbound` or `outbound`. A tree's node has the most: three.
using Links = boost::container::static_vector<std::uint16_t, 3>;

// Takes one message from each link in `from`, combines them, and sends the outcome on each link in
// `to`. The sends thus depend on the receives.
struct Step {
  Links from;
  Links to;
  Bytes offset = 0;  // In the collective's buffer.
  Bytes size = 0;
  bool adds_input = false;  // This rank's own elements join the sum.
  bool is_result = false;   // The outcome is final.
};

// Steps that run in order. A schedule's programs run side by side, and share no link.
using Program = std::vector<Step>;

// One thread's part in one iteration of a collective.
struct Schedule {
  std::vector<StreamKey> outbound;  // Peer and channel.
  std::vector<StreamKey> inbound;
  std::vector<Program> programs;
};

}  // namespace crosstalk::collectives
