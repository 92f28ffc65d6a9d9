#pragma once

#include <memory>

#include "collectives/link.h"
#include "collectives/thread_barrier.h"
#include "core/algorithms/algorithms.h"
#include "core/runtime/workload.h"

namespace crosstalk::collectives {

// Runs iterations back to back and times them. An iteration is one exchange, or a training step.
std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<ThreadBarrier> barrier,
                                          ClockReader clock = Clock::now);

}  // namespace crosstalk::collectives
