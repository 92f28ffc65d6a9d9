#pragma once

#include <string_view>

namespace crosstalk::scenario {

// The commented scenario that `crosstalk init` writes.
std::string_view starter_scenario();

}  // namespace crosstalk::scenario
