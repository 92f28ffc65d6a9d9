#pragma once

#include "core/plan/switch_plan.h"
#include "gen/counters/source.h"

namespace crosstalk::counters {

// Creates a source that fetches a switch's metrics over HTTP and parses them with an
// ExpositionReader. It makes no connection until the first read.
Source switch_source(const SwitchPlan& plan);

}  // namespace crosstalk::counters
