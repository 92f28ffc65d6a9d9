#pragma once

#include <memory>

#include "collectives/crew.h"
#include "collectives/link.h"
#include "collectives/schedules.h"
#include "core/workload.h"

namespace crosstalk::collectives {

// Runs iterations back to back and times them. An iteration is one exchange, or a training step.
std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<Crew> crew,
                                          ClockReader clock = Clock::now);

}  // namespace crosstalk::collectives
