#pragma once

#include <array>
#include <string>

#include "core/specs.h"

namespace crosstalk::test {

// One of each, without a size.
inline constexpr std::array kCollectives{
    CollectiveSpec{.op = Op::all_reduce},
    CollectiveSpec{.op = Op::all_reduce, .algorithm = Algorithm::tree},
    CollectiveSpec{.op = Op::all_gather},
    CollectiveSpec{.op = Op::reduce_scatter},
    CollectiveSpec{.op = Op::alltoall},
    CollectiveSpec{.op = Op::broadcast},
    CollectiveSpec{.op = Op::sendrecv},
};

inline std::string label_of(const CollectiveSpec& spec) {
  return std::string(spec.algorithm == Algorithm::tree ? "tree" : name_of(spec.op));
}

}  // namespace crosstalk::test
