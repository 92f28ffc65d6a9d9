#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"

// Places a job's GPUs on the testbed's NICs, and scales the job down if they are too few.

namespace crosstalk {

// Gives the job a rank for each GPU, host by host. A listed rank that names no NIC stands for its
// host's NICs in `nics_by_host`. Throws if the job does not fit and may not be scaled down, or if
// none of its traffic would cross the network.
void place_job(std::span<const Host> hosts, WorkloadPlan& job,
               std::span<const std::vector<std::string>> nics_by_host);

// Places a job that is still waiting for its hosts' NICs, as if each had one for each GPU.
void place_job_on_assumed_nics(std::span<const Host> hosts, WorkloadPlan& job);

// "256 GPUs (tp 8, pp 4, dp 8), 8 on each host".
std::string describe_layout(const Job& job, const ParallelLayout& layout);

}  // namespace crosstalk
