#pragma once

#include <rapidcheck.h>

#include <cstdint>

namespace crosstalk::test {

// Within a property: from the whole range, even in its first and smallest cases.
inline std::uint32_t any_between(std::uint32_t minimum, std::uint32_t maximum) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(minimum, maximum + 1));
}

}  // namespace crosstalk::test
