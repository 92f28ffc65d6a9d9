#pragma once

#include <string>

#include "analysis/studies/compare/comparison.h"
#include "analysis/studies/matrix/matrix.h"
#include "analysis/studies/trend/trend.h"

// The JSON of the commands that set runs side by side: compare, matrix and trend.

namespace crosstalk::analysis {

std::string comparison_to_json(const Comparison& comparison);
// When `compare` has more than two runs, `with_first` compares each of the others with the first.
std::string matrix_to_json(const Matrix& matrix, std::span<const Comparison> with_first = {});
std::string trend_to_json(const Trend& trend);

}  // namespace crosstalk::analysis
