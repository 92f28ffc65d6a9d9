#pragma once

#include <cstdint>

#include "core/plan/specs.h"

// Properties of a collective operation that hold for every algorithm.

namespace crosstalk {

// Whether the operation divides the buffer into one equal part for each rank.
constexpr bool has_part_per_rank(Op op) {
  return op == Op::all_gather || op == Op::reduce_scatter || op == Op::alltoall;
}

// Whether the operation consists of independent sends and receives.
constexpr bool is_pairwise(Op op) { return op == Op::alltoall || op == Op::sendrecv; }

// A size must be a multiple of this, as in nccl-tests: one element, or 16 bytes for each rank if
// the buffer is divided among the ranks.
constexpr Bytes size_unit(Op op, Datatype datatype, std::uint32_t ranks) {
  return has_part_per_rank(op) ? Bytes{16} * ranks : element_bytes(datatype);
}

// Returns nccl-tests' ratio of bus bandwidth to algorithm bandwidth.
double bus_factor(Op op, std::uint32_t ranks);
// For FSDP it is the sum over the two all-gathers and the reduce-scatter. For a job it is 1.
double bus_factor(const CollectiveSpec& spec, std::uint32_t ranks);

}  // namespace crosstalk
