#pragma once

#include "core/algorithms/shape.h"

// Schedules that consist of independent sends and receives: no send waits for a receive.

namespace crosstalk::collectives {

// Each rank sends one part of its buffer to every other rank, all at the same time.
Schedule all_to_all(const Shape& shape, const ThreadPosition& position);
// The size of that part.
Bytes bytes_between(const Shape& shape, std::uint32_t from, std::uint32_t to);

// Each rank sends its whole buffer to the next rank. Most ranks never receive data that depends on
// rank 0, so the control flags cannot travel with the data. They go down a binary tree instead, in
// empty messages, one level in each iteration.
Schedule send_receive(const Shape& shape, const ThreadPosition& position);

// Only sends to, or only receives from, a neighbour. The first and last ranks are not neighbours.
Schedule pipeline_hop(const Shape& shape, PipelineHop hop, const ThreadPosition& position);
// Returns nothing at the end of the pipeline.
std::optional<std::uint32_t> peer_in_hop(const Shape& shape, PipelineHop hop, std::uint32_t rank);

StagingLayout pairwise_staging(const Shape& shape);

}  // namespace crosstalk::collectives
