#pragma once

#include <vector>

#include "analysis/stats/series.h"
#include "core/model/volumes.h"

namespace crosstalk::analysis {

// Of an iteration, in nanoseconds: all of it, or a training step's time in exchanges. It needs a
// count above zero.
double exchange_time(const WorkloadPlan& workload, const Round& round);
double exchange_time(const WorkloadPlan& workload, const Series& series);

// The iterations of a rank's ring in each nanosecond. It too needs a count above zero.
double pace_of(const WorkloadPlan& collective, const Series& series, std::uint32_t rank);

// By rank: payload in bits per second. A probe's counts as none.
std::vector<Traffic> traffic_of(const WorkloadPlan& workload, const Series& series);
// The same, as shares of what each link can carry. None where its rate is unknown.
std::vector<Traffic> link_shares_of(const WorkloadPlan& workload, const Series& series);

// A shuffle's delivered payload, summed over its receivers, in the whole periods of each phase.
BitRate goodput_of(const WorkloadPlan& shuffle, const Series& series);
// The mean time of a sample in nanoseconds, without an overloaded shuffle's wait in its backlog. It
// needs a count above zero.
double time_in_flight(const WorkloadPlan& workload, const Series& series);
// The whole workload's ceiling, or that of one rail's ring.
std::optional<BitRate> ceiling_for(const WorkloadPlan& workload, std::optional<std::uint32_t> rail);
// Bus bandwidth or goodput over that ceiling. With a rail, `series` must be that rail's.
std::optional<double> share_of_ceiling(const WorkloadPlan& workload, const Series& series,
                                       std::optional<std::uint32_t> rail = {});

}  // namespace crosstalk::analysis
