#pragma once

#include "core/plan/plan.h"
#include "gen/discovery/testbed.h"

// Refuses a plan that cannot fit on its hosts, before any buffer or connection is made. It counts
// only what grows with the ranks, channels and connections, so a plan that passes may still fail.

namespace crosstalk::discovery {

// Throws, with the numbers, if the workloads together need more memory, queue pairs, completion
// queue entries, open files or TCP ports than a host has.
void require_capacity(const Plan& plan, const Testbed& testbed);

}  // namespace crosstalk::discovery
