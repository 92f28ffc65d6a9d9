#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gen/scenario/cabling/listed_cable.h"

// Reads the cables of a CSV file, from a spreadsheet or from NetBox. The separator is the one that
// makes a row near the top a header.

namespace crosstalk::scenario {

std::vector<ListedCable> read_csv_cables(const std::string& path, std::string_view text);

}  // namespace crosstalk::scenario
