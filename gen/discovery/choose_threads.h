#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "core/plan/plan.h"
#include "core/results/samples.h"
#include "gen/discovery/testbed.h"

// Chooses the number of threads of each workload that has threads = "auto". These functions do no
// I/O. gen/controller/thread_tuner.h applies their choice to the agents.

namespace crosstalk::discovery {

// The threads that trials have shown workloads to need. The key is an index into Plan::workloads.
using TrialNeeds = std::map<std::uint32_t, std::uint32_t>;

// `plan` must have its ports, and one thread in each workload that is to be chosen. The workloads
// take turns to add a thread until each has what it needs, can use no more, or finds no free core
// on one of its hosts. All shuffles on DPDK get the same number.
Plan choose_threads(Plan plan, const Testbed& testbed, const TrialNeeds& trial_needs = {});

// Copies the choice to the plan that was requested, whose ranks and sizes stay as they are.
Plan with_threads_of(const Plan& chosen, Plan requested);
bool has_same_threads(const Plan& one, const Plan& other);

// Whether the workload is fast enough for a core to limit it, or of unknown speed.
bool may_saturate_a_core(const WorkloadPlan& workload);
// Whether the workload, running alone for `measured`, saturated a core and missed its rate.
bool was_limited_by_cores(const WorkloadPlan& workload, std::span<const RankResult> results,
                          Nanos measured);

}  // namespace crosstalk::discovery
