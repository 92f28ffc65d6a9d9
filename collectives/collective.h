#pragma once

#include <memory>

#include "collectives/crew.h"
#include "collectives/link.h"
#include "collectives/schedule.h"
#include "core/workload.h"

namespace crosstalk::collectives {

// The channels that fall to an assignment's thread.
Schedule schedule_of(const Assignment& assignment);

// Runs iterations back to back and times them. Rank 0 alone reads the window and the stop order,
// and tells the others in band, so that all ranks measure and end on the same iterations.
std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<Crew> crew,
                                          ClockReader clock = Clock::now);

}  // namespace crosstalk::collectives
