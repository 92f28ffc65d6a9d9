#pragma once

#include <span>
#include <string>
#include <string_view>

// Finds what the user probably meant by a misspelt word.

namespace crosstalk {

// Returns the choice with the smallest edit distance from `given`, or null if none is close.
const std::string* nearest_choice(std::string_view given, std::span<const std::string> choices);

}  // namespace crosstalk
