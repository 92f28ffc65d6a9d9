#pragma once

#include <string>

#include "analysis/verdict/summary.h"

// What every comparison of runs must know about each of them: whether they did the same work, and
// whether their figures can be trusted.

namespace crosstalk::analysis {

// Describes the work in one sample. Times cannot be compared if this differs between the runs.
std::string work_of(const WorkloadPlan& workload);

// Whether the other workloads slow this one tenfold, or leave it too little to finish its work.
bool is_starved(const Metrics& metrics);

// Why the run could not have passed a check on its slowdowns, whatever the limit. Empty if it
// could.
std::string why_figures_are_unproven(const Summary& summary);

}  // namespace crosstalk::analysis
