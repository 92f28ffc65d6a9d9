#pragma once

#include "core/util/enum_names.h"
#include "core/util/units.h"

// The terms in which a collective operation is described.

namespace crosstalk {

CROSSTALK_NAMED_ENUM(Datatype, float32, float16, bfloat16, int32, int8, uint8, float8_e4m3,
                     float8_e5m2)

constexpr Bytes element_bytes(Datatype type) {
  if (type >= Datatype::int8) {
    return 1;
  }
  return type == Datatype::float16 || type == Datatype::bfloat16 ? 2 : 4;
}

// The collective operations, named as in nccl-tests.
CROSSTALK_NAMED_ENUM(Op, all_reduce, all_gather, reduce_scatter, alltoall, broadcast, sendrecv)

// NCCL's protocols. The two for low latency send flags among the data.
CROSSTALK_NAMED_ENUM(Protocol, simple, ll, ll128)

}  // namespace crosstalk
