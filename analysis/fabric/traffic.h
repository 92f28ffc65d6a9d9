#pragma once

#include <vector>

#include "analysis/stats/series.h"
#include "core/model/volumes.h"

// Turns a workload's measured times and bytes into rates, and compares those with its ceiling.

namespace crosstalk::analysis {

// Returns the nanoseconds that an iteration spent exchanging data: its whole time, except in a
// training step. There must be at least one sample.
double exchange_time(const WorkloadPlan& workload, const Round& round);
double exchange_time(const WorkloadPlan& workload, const Series& series);

// These return nccl-tests' two bandwidths in GB/s, for an exchange that took `nanos`.
double algorithm_bandwidth(const CollectiveSpec& spec, double nanos);
double bus_bandwidth(const WorkloadPlan& collective, double nanos);

// Returns the iterations per nanosecond of a rank's ring. There must be at least one sample.
double iterations_per_nano(const WorkloadPlan& collective, const Series& series,
                           std::uint32_t rank);

// Returns each rank's payload rate in bits per second. A probe's traffic counts as zero.
std::vector<Traffic> traffic_of(const WorkloadPlan& workload, const Series& series);
// Returns each rank's payload rate as a share of what its link can carry, or zero if the link's
// speed is unknown.
std::vector<Traffic> link_shares_of(const WorkloadPlan& workload, const Series& series);

// Returns a shuffle's delivered payload rate in the whole periods of each phase, summed over its
// receivers. Other kinds of workload have no goodput.
BitRate goodput_of(const WorkloadPlan& shuffle, const Series& series);
// Returns the mean time of a sample in nanoseconds, without the time that an overloaded shuffle's
// bursts waited in its backlog. There must be at least one sample.
double time_in_flight(const WorkloadPlan& workload, const Series& series);

// Returns the ceiling of one rail's ring, or of the whole workload if no rail is given.
std::optional<BitRate> ceiling_for(const WorkloadPlan& workload, std::optional<std::uint32_t> rail);
// Returns the bus bandwidth of one exchange of `size` bytes that took `nanos`, divided by
// `ceiling`.
double exchange_share_of_ceiling(const WorkloadPlan& collective, Bytes size, double nanos,
                                 BitRate ceiling);
// Returns the bus bandwidth or goodput divided by its ceiling. With a rail, `series` must be that
// rail's.
std::optional<double> share_of_ceiling(const WorkloadPlan& workload, const Series& series,
                                       std::optional<std::uint32_t> rail = {});

}  // namespace crosstalk::analysis
