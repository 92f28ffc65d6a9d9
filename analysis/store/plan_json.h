#pragma once

#include <string>
#include <string_view>

#include "core/plan/plan.h"

namespace crosstalk::analysis {

// The form that run.db keeps and `run --dry-run --json` prints. A field that an older run lacks
// reads as its default.
std::string plan_to_json(const Plan& plan);
Plan plan_from_json(std::string_view text);

// All but its hosts, ports and switches, by paths such as "etl.dscp".
std::vector<NamedText> settings_of(const Plan& plan);

}  // namespace crosstalk::analysis
