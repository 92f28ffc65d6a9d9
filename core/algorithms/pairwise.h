#pragma once

#include "core/algorithms/shape.h"

// Schedules that consist of independent sends and receives: no send waits for a receive.

namespace crosstalk::collectives {

// Each rank sends one part of its buffer to every other rank, all at the same time.
Schedule all_to_all(const Shape& shape, const ThreadPosition& position);

// Each rank sends its whole buffer to the next rank. Most ranks never receive data that depends on
// rank 0, so the control flags cannot travel with the data. They go down a binary tree instead, in
// empty messages, one level in each iteration.
Schedule send_receive(const Shape& shape, const ThreadPosition& position);

}  // namespace crosstalk::collectives
