#pragma once

#include <string>

#include "core/plan/plan.h"

// Describes a workload in one line, for the headings of reports.

namespace crosstalk {

// For example, "All-Reduce of 32 MiB over RDMA, 8 ranks, DSCP 26 (AF31)".
std::string describe(const WorkloadPlan& workload);

// The protocol's name as NCCL writes it.
std::string protocol_title(Protocol protocol);

}  // namespace crosstalk
