#pragma once

#include "analysis/metrics/metrics.h"

namespace crosstalk::analysis {

// What one leaf can send to one spine of a workload's payload: by the topology, or else by the
// switches' counters.
std::optional<BitRate> uplink_payload_rate(const AnalysisContext& context, std::size_t workload);

// Of a collective's exchanges in one iteration, in nanoseconds, if every flow were sprayed evenly
// and the busiest link were full.
std::optional<double> ideal_time(const AnalysisContext& context, std::size_t workload);

// Of an RDMA collective: "queue_pairs", and those under "uplinks".
void add_uplink_metrics(const AnalysisContext& context, std::size_t workload, Metrics& metrics);

}  // namespace crosstalk::analysis
