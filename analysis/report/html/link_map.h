#pragma once

#include <string>

#include "analysis/studies/accept/link_results.h"

// Packs the links of an acceptance test into the JSON that link_map.js draws.

namespace crosstalk::analysis {

std::string link_map_json(const FabricResults& fabric);

}  // namespace crosstalk::analysis
