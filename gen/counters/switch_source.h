#pragma once

#include "core/plan/switch_plan.h"
#include "gen/counters/source.h"

namespace crosstalk::counters {

// It contacts nothing until it is read.
Source switch_source(const SwitchPlan& plan);

}  // namespace crosstalk::counters
