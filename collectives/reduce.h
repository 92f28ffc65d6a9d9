#pragma once

#include <cstdint>
#include <span>

#include "core/plan/plan.h"

// Arithmetic on elements of any datatype, with the widest vectors that this CPU has. Spans hold
// whole elements.

namespace crosstalk::collectives {

using Elements = std::span<const std::byte>;

// Rounds to nearest even, and wraps for int32. `out` may be either input.
void add(Datatype type, Elements left, Elements right, std::span<std::byte> out);

// Elements that are not whole numbers.
std::int64_t count_fractional(Datatype type, Elements elements);

// Up to this, every whole number is exact.
constexpr std::int32_t largest_exact(Datatype type) {
  if (type == Datatype::bfloat16) {
    return 1 << 8;
  }
  return type == Datatype::float16 ? 1 << 11 : 1 << 23;
}

// `numbers` run from zero to largest_exact.
void encode(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out);

}  // namespace crosstalk::collectives
