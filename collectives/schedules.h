#pragma once

#include "collectives/schedule.h"
#include "core/workload.h"

namespace crosstalk::collectives {

// The channels that fall to an assignment's thread, for one exchange. FSDP's has two routines.
Schedule schedule_of(const Assignment& assignment);

inline constexpr std::uint8_t kGatherRoutine = 1;

}  // namespace crosstalk::collectives
