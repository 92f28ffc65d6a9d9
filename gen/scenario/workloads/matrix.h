#pragma once

#include <vector>

#include "core/plan/operation.h"
#include "gen/scenario/toml/key_table.h"

// Reads the matrix of an uneven all-to-all, from a scenario or from a file that it names.

namespace crosstalk::scenario {

using SizeMatrix = std::vector<std::vector<Bytes>>;

// A relative path starts from the scenario's folder.
KeyReader into_matrix(SizeMatrix& matrix);

// Returns the largest sum of a row. Throws if an entry is not a whole number of elements.
Bytes size_of_matrix(const SizeMatrix& matrix, Datatype datatype);

}  // namespace crosstalk::scenario
