#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"

// Scales the load of a shuffle or ingest for `crosstalk budget`, while keeping its pattern: a
// steady stream stays steady, and bursts keep their period. The result is a list of --set
// overrides, so that the user can repeat any trial with `crosstalk run`.

namespace crosstalk::scenario {

// Returns the index of the named shuffle or ingest, or of the first if there is no name. Throws if
// the plan has no checks, no such workload, or no other workload for it to slow down.
std::size_t workload_to_scale(const Plan& plan, const std::optional<std::string>& name);

// The maximum load that scaling can offer, summed over senders. The workload must have a ceiling.
BitRate max_load(const WorkloadPlan& workload);

// Returns the KEY=VALUE overrides that make the workload's senders offer `load` in total.
std::vector<std::string> overrides_for(const WorkloadPlan& workload, const Timing& timing,
                                       BitRate load);

}  // namespace crosstalk::scenario
