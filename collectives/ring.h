#pragma once

#include "collectives/schedule.h"

namespace crosstalk::collectives {

struct Ring {
  std::uint32_t ranks = 2;
  Bytes size = 0;  // A whole number of elements.
  std::uint32_t most_channels = 1;
  Datatype datatype = Datatype::float32;
};

// A small size uses fewer channels than it may.
std::uint32_t channel_count(const Ring& ring);

// NCCL's ring All-Reduce under its Simple protocol, message for message.
//
// The buffer is shared out among channels, each a ring of its own, and these among a rank's
// threads. A channel takes one chunk per rank at a time, and sends it round twice less two hops:
// the first lap sums each chunk, and the second spreads the sums.
Schedule ring_all_reduce(const Ring& ring, std::uint32_t rank, std::uint32_t thread = 0,
                         std::uint32_t threads = 1);

}  // namespace crosstalk::collectives
