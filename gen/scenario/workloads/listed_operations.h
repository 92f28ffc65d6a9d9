#pragma once

#include <span>

#include "core/plan/job.h"
#include "gen/scenario/toml/section.h"

// The keys of one entry in a job's `operations`.

namespace crosstalk::scenario {

ListedOperation read_listed_operation(Section& section);
std::string listed_operation_reference();

Nanos compute_time_of(std::span<const ListedOperation> operations);

}  // namespace crosstalk::scenario
