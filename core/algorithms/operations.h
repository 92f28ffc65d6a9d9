#pragma once

#include <cstdint>

#include "core/plan/specs.h"

// Properties of a collective operation that hold for every algorithm.

namespace crosstalk {

// Whether the buffer has a part for each rank.
constexpr bool is_parted(Op op) {
  return op == Op::all_gather || op == Op::reduce_scatter || op == Op::alltoall;
}

// nccl-tests' factor from algorithm bandwidth to bus bandwidth. FSDP's is that of its three ops.
double bus_factor(const CollectiveSpec& spec, std::uint32_t ranks);

}  // namespace crosstalk
