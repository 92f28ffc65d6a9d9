#pragma once

#include <string>
#include <vector>

#include "core/plan/plan.h"

// Turns a shuffle's load up and down, and keeps its manner.

namespace crosstalk::scenario {

// The shuffle or ingest of that name; or else the first. Throws unless `plan` can have a budget.
std::size_t workload_to_scale(const Plan& plan, const std::optional<std::string>& name);

// The most that scaling can offer, summed over senders. It needs a ceiling.
BitRate max_load(const WorkloadPlan& workload);

// The KEY=VALUE of each --set that makes it offer `load`, summed over senders.
std::vector<std::string> overrides_for(const WorkloadPlan& workload, const Timing& timing,
                                       BitRate load);

}  // namespace crosstalk::scenario
