#pragma once

#include "core/plan/plan.h"

// Separates the workloads that load the fabric from those that only observe it.

namespace crosstalk::analysis {

// Whether the workload sends enough to compete with others for a link.
inline bool is_bulk_load(const WorkloadPlan& workload) {
  return workload.visit([](const CollectiveSpec&) { return true; },
                        [](const ShuffleSpec&) { return true; },
                        [](const ProbeSpec&) { return false; });
}

}  // namespace crosstalk::analysis
