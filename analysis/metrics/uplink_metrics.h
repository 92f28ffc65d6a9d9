#pragma once

#include "analysis/metrics/metrics.h"

// Computes how evenly an RDMA collective's flows used the links between leaves and spines.

namespace crosstalk::analysis {

class MetricWriter;

// Returns the payload rate that one leaf can send to one spine. The speed comes from the topology,
// or else from the switches' counters.
std::optional<BitRate> uplink_payload_rate(const AnalysisContext& context, std::size_t workload);

// Returns the nanoseconds that one iteration's exchanges would take if every flow were sprayed
// evenly and the busiest link were full.
std::optional<double> ideal_time(const AnalysisContext& context, std::size_t workload);

// Adds "queue_pairs" and the metrics under "uplinks". The workload must be an RDMA collective.
void add_uplink_metrics(const AnalysisContext& context, std::size_t workload,
                        const MetricWriter& writer);

}  // namespace crosstalk::analysis
