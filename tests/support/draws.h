#pragma once

#include <rapidcheck.h>

#include <cstdint>

// Random values for RapidCheck properties.

namespace crosstalk::test {

// Draws from the whole inclusive range, even in a property's first cases, where RapidCheck would
// otherwise prefer small values. It may be called only inside a property.
inline std::uint32_t any_between(std::uint32_t minimum, std::uint32_t maximum) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(minimum, maximum + 1));
}

}  // namespace crosstalk::test
