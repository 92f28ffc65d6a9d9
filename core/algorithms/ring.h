#pragma once

#include "core/algorithms/shape.h"

// Schedules for NCCL's ring collectives. Each channel is a separate ring.
// ring.cc explains how the buffer is divided and sent.

namespace crosstalk::collectives {

// Sends the same messages as NCCL, in the same order.
Schedule ring_all_reduce(const Shape& shape, const ThreadPosition& position);

// Each of these is one lap of the all-reduce, over the ranks' parts of the buffer.
Schedule ring_reduce_scatter(const Shape& shape, const ThreadPosition& position);
Schedule ring_all_gather(const Shape& shape, const ThreadPosition& position);

// Forwards the buffer from the root around the ring, as far as the rank before the root.
Schedule ring_broadcast(const Shape& shape, const ThreadPosition& position);

}  // namespace crosstalk::collectives
