#pragma once

#include "collectives/shape.h"

namespace crosstalk::collectives {

// All-Reduce by double binary tree. Channels take the two trees in turn. Sums climb to the root
// piece by piece, while earlier pieces' results come down.
Schedule tree_all_reduce(const Shape& shape, const Place& place);

}  // namespace crosstalk::collectives
