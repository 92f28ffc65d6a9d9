#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"

// Converts a Plan to and from the JSON that run.db stores and `run --dry-run --json` prints. The
// names of the fields are declared beside each struct; see core/plan/stored_fields.h.

namespace crosstalk::analysis {

std::string plan_to_json(const Plan& plan);
// A field that an older run lacks takes its default. Throws if the JSON is invalid, or if it names
// a workload kind, algorithm or other choice that this version does not know.
Plan plan_from_json(std::string_view text);

// The settings that a comparison of runs shows, named by paths such as "etl.dscp". Hosts, ports
// and switches are left out.
std::vector<NamedText> settings_of(const Plan& plan);

}  // namespace crosstalk::analysis
