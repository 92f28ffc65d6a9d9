#pragma once

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <vector>

#include "core/plan/stream_key.h"
#include "core/util/units.h"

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
  bool originates = false;  // This rank holds the final elements, and sends them.
};

// Steps that run in order. A routine's programs run side by side, and share no link.
using Program = std::vector<Step>;

// How a rank learns which iterations count.
struct SyncPolicy {
  std::uint32_t leader = 0;
  // A rank passes a notice on in the next iteration, in place of at once.
  bool passed_late = false;
  // A notice is about the iteration so many after the one in which it was heard.
  std::uint32_t wait = 0;
};

// One thread's part in one exchange of a collective.
struct Schedule {
  std::vector<StreamKey> outbound;  // Peer and channel.
  std::vector<StreamKey> inbound;
  std::vector<Program> programs;
  // The programs make this many groups of equal size, over the same links. An exchange runs one.
  std::size_t routines = 1;
  SyncPolicy sync_policy;

  // Each gives the new link's index.
  std::uint16_t add_outbound(StreamKey key) { return add_link(outbound, key); }
  std::uint16_t add_inbound(StreamKey key) { return add_link(inbound, key); }

 private:
  static std::uint16_t add_link(std::vector<StreamKey>& links, StreamKey key) {
    links.push_back(key);
    return static_cast<std::uint16_t>(links.size() - 1);
  }
};

}  // namespace crosstalk::collectives
