#pragma once

#include "collectives/schedule.h"

namespace crosstalk::collectives {

// NCCL's ring All-Reduce under its Simple protocol, message for message.
//
// The buffer is shared out among channels, each a ring of its own. A channel takes one chunk per
// rank at a time, and sends it round twice less two hops: the first lap sums each chunk, and the
// second spreads the sums. `size` is a whole number of elements; there are at least two ranks.
Schedule ring_all_reduce(std::uint32_t rank, std::uint32_t ranks, Bytes size,
                         std::uint32_t most_channels);

}  // namespace crosstalk::collectives
