#pragma once

#include <string_view>

// The commented example scenario that `crosstalk init` writes.

namespace crosstalk::scenario {

std::string_view starter_scenario();

}  // namespace crosstalk::scenario
