#pragma once

#include <string_view>

#include "gen/scenario/toml/document.h"

namespace crosstalk::scenario {

// Applies one `--set KEY=VALUE`. A key is `seed`, `plan.rounds`, `host.NAME.engine`, a workload's
// `NAME.size`, or `shuffle.dscp` for every shuffle. Throws if it names no such table.
void apply_override(Node& root, std::string_view assignment);

}  // namespace crosstalk::scenario
