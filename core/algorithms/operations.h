#pragma once

#include <cstdint>

#include "core/plan/specs.h"

// Properties of a collective operation that hold for every algorithm.

namespace crosstalk {

// Whether the operation divides the buffer into one equal part for each rank.
constexpr bool has_part_per_rank(Op op) {
  return op == Op::all_gather || op == Op::reduce_scatter || op == Op::alltoall;
}

// Returns nccl-tests' ratio of bus bandwidth to algorithm bandwidth. For FSDP it is the sum over
// the two all-gathers and the reduce-scatter.
double bus_factor(const CollectiveSpec& spec, std::uint32_t ranks);

}  // namespace crosstalk
