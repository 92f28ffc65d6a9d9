#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gen/scenario/toml/document.h"

// Applies --set to a parsed scenario. The new value is then read and checked like any in the file.

namespace crosstalk::scenario {

// Applies one `--set KEY=VALUE`. KEY has a form such as `seed`, `plan.rounds`, `host.NAME.engine`,
// `NAME.size` for one workload, or `shuffle.dscp` for every shuffle. Throws if it names no table.
void apply_override(Node& root, std::string_view assignment);

// Throws if two of the assignments give one key different values.
void require_consistent(std::span<const std::string> overrides);
// Appends `assignment`, and removes any earlier one for its key.
void replace_override(std::vector<std::string>& overrides, const std::string& assignment);

}  // namespace crosstalk::scenario
