#pragma once

#include <memory>

#include "collectives/link.h"
#include "collectives/thread_barrier.h"
#include "core/algorithms/iteration.h"
#include "core/runtime/workload.h"

// A collective as a Workload. It runs iterations back to back and times them. An iteration is one
// exchange (one run of the schedule), or a training step that computes and runs several exchanges.

namespace crosstalk::collectives {

// Makes the workload of one thread. `schedule` comes from schedule_of(). All threads of a rank must
// share `barrier`.
std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<ThreadBarrier> barrier,
                                          ClockReader clock = Clock::now);

}  // namespace crosstalk::collectives
