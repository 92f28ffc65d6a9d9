#pragma once

#include <cstdint>
#include <span>

#include "core/plan/plan.h"

// Arithmetic on elements of any datatype, using the widest SIMD instructions that this CPU has.
// Every span must hold a whole number of elements.

namespace crosstalk::collectives {

using Elements = std::span<const std::byte>;

// Rounds to nearest even, and wraps for int32. `out` may be either input.
void add(Datatype type, Elements left, Elements right, std::span<std::byte> out);

// Counts the elements that are not whole numbers.
std::int64_t count_fractional(Datatype type, Elements elements);

// Returns a limit up to which the type represents every whole number exactly.
constexpr std::int32_t largest_exact(Datatype type) {
  if (type == Datatype::bfloat16) {
    return 1 << 8;
  }
  return type == Datatype::float16 ? 1 << 11 : 1 << 23;
}

// Converts `numbers`, which must be between zero and largest_exact(type), to elements.
void encode(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out);

}  // namespace crosstalk::collectives
