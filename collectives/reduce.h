#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/plan/plan.h"

// Arithmetic on elements of any datatype, using the widest SIMD instructions that this CPU has.
// Every span must hold a whole number of elements.

namespace crosstalk::collectives {

using Elements = std::span<const std::byte>;

// Rounds to nearest even, and wraps for integers. `out` may be either input.
void add(Datatype type, Elements left, Elements right, std::span<std::byte> out);

// Counts the elements that are not whole numbers.
std::int64_t count_fractional(Datatype type, Elements elements);

// Returns a limit up to which the type represents every whole number exactly.
constexpr std::int32_t largest_exact(Datatype type) {
  // This is in the order of Datatype's enumerators. For the 8-bit floats it is one below the limit,
  // so that a sum that is too large cannot be rounded down to the expected one.
  constexpr std::array kLimits{1 << 23, 1 << 11, 1 << 8, 1 << 23, 127, 255, 15, 7};
  return kLimits.at(static_cast<std::size_t>(type));
}

// Converts `numbers`, which must be between zero and largest_exact(type), to elements.
void encode(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out);

}  // namespace crosstalk::collectives
