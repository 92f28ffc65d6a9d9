#pragma once

#include "core/algorithms/shape.h"

// Collectives of plain sends and receives, none of which waits for another.

namespace crosstalk::collectives {

// Each rank sends every other its part, all at once.
Schedule all_to_all(const Shape& shape, const ThreadPosition& position);

// Each rank sends the whole size to the next. No result depends on rank 0 here, so its notices go
// down a binary tree, in an empty message on each edge, one level in each iteration.
Schedule send_receive(const Shape& shape, const ThreadPosition& position);

}  // namespace crosstalk::collectives
