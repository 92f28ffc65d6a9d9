#pragma once

#include <string_view>

#include "gen/scenario/toml/document.h"

// Applies --set to a parsed scenario. The new value is then read and checked like any in the file.

namespace crosstalk::scenario {

// Applies one `--set KEY=VALUE`. KEY has a form such as `seed`, `plan.rounds`, `host.NAME.engine`,
// `NAME.size` for one workload, or `shuffle.dscp` for every shuffle. Throws if it names no table.
void apply_override(Node& root, std::string_view assignment);

}  // namespace crosstalk::scenario
