#pragma once

#include "core/algorithms/shape.h"

// NCCL's ring collectives under its Simple protocol. Each channel is a ring of its own.

namespace crosstalk::collectives {

// Message for message. A channel takes one chunk per rank at a time, and sends it round twice less
// two hops: the first lap sums each chunk, and the second spreads the sums.
Schedule ring_all_reduce(const Shape& shape, const ThreadPosition& position);

// Each is one of those laps, over the ranks' parts.
Schedule ring_reduce_scatter(const Shape& shape, const ThreadPosition& position);
Schedule ring_all_gather(const Shape& shape, const ThreadPosition& position);

// From the root along the ring, as far as the rank before it.
Schedule ring_broadcast(const Shape& shape, const ThreadPosition& position);

}  // namespace crosstalk::collectives
