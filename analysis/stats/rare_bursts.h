#pragma once

#include "analysis/stats/measurement.h"

// Works out what a burst with a long period costs another workload. Such a burst is sent once in
// each phase, which is far more often than in reality, so its cost is spread over its real period.

namespace crosstalk::analysis {

// The shortest period of the shuffles that burst once in each phase, if there are any.
std::optional<Nanos> rare_burst_period(const Plan& plan);

// `ring` has the results of the ranks that `measurement` was timed by. Returns nothing if the phase
// has no such burst, or the workload no sample.
std::optional<RareBurstCost> rare_burst_cost(const Plan& plan, const PhaseRecord& record,
                                             const WorkloadPlan& workload,
                                             std::span<const RankResult> ring,
                                             const SampleReader& read);

// The workload's mean time over a whole period, given its mean times in a round's phases.
double mean_over_period(const RareBurstCost& cost, double together, double alone);
double lost_time(const RareBurstCost& cost, double together, double alone);

}  // namespace crosstalk::analysis
