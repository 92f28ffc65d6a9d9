#pragma once

#include <span>
#include <vector>

#include "analysis/stats/statistics.h"
#include "analysis/store/run.h"
#include "core/plan/plan.h"
#include "core/results/histogram.h"
#include "core/results/samples.h"

// Combines the results of all ranks of one workload in one phase into a Measurement. Series then
// accumulates these over the rounds.

namespace crosstalk::analysis {

inline constexpr double kNanosPerMicro = 1e3;

constexpr double real(std::integral auto count) { return static_cast<double>(count); }

struct Span {
  Nanos begin{};
  Nanos end{};
};

// A phase's stored samples, split by whether they overlapped a shuffle's burst.
struct BurstSplit {
  // The samples between two bursts. Each pair holds the time from the earlier burst's end to the
  // sample's start, and the sample's duration.
  using Gap = std::vector<std::pair<Nanos, Nanos>>;

  std::vector<Weighted> in_burst;
  std::vector<Weighted> between_bursts;
  std::vector<Gap> gaps;

  // Returns zero if no sample overlapped a burst.
  double in_burst_mean() const;
};

// What a phase shows about the cost of a burst that is sent only once in it.
struct RareBurstCost {
  Nanos period{};
  Nanos measured{};  // From the start of the workload's first sample to the end of its last.
  bool covers_burst = false;
  bool has_other_load = false;
  std::optional<double> mean_outside;  // The mean of the samples that did not overlap the burst.
};

// One workload in one phase, over all its ranks. Times are in nanoseconds.
struct Measurement {
  std::int64_t count = 0;
  std::int64_t unfinished = 0;
  double mean = 0;
  double max = 0;
  std::vector<Weighted> times;
  Histogram completions;
  bool overloaded = false;
  std::vector<Counters> ranks;
  std::vector<std::vector<ThreadLoad>> threads;  // Indexed by rank.
  // Each rank's mean message time, or zero if none was timed.
  std::vector<double> message_means;
  // Each rank's mean message time divided by the ring's lower quartile. Zero if none was timed.
  std::vector<double> message_lags;
  BurstSplit bursts;
  std::optional<RareBurstCost> rare_burst;
  // With one ring on each rail, the ring that the times above come from.
  std::uint32_t slowest_ring = 0;
};

// Whether the workload's samples are bursts, by which the other workloads' samples are split.
bool sends_bursts(const WorkloadPlan& workload);

// Whether a rank's times count. A broadcast's root and relays run ahead of the data and then wait,
// so their longest times would add up to more than the elapsed time. Only the last rank of its
// chain is timed.
bool is_timed(const WorkloadPlan& workload, std::uint32_t rank);
// Returns the ranks of one ring whose samples give the workload's times.
std::span<const RankResult> timed_ranks(const WorkloadPlan& workload,
                                        std::span<const RankResult> ring);

// Returns the mean time of one rank's samples, or zero if it has none.
double mean_of(const Counters& counters);
// Returns the rate that one rank of a shuffle received. The counters must come from a Measurement.
BitRate goodput_in(const Counters& counters);

// `results` has one entry, in order, for each rank of the workload or of one of its rings.
Measurement measure(const WorkloadPlan& workload, std::span<const RankResult> results, Nanos phase,
                    const SampleReader& read = samples_in_memory);

}  // namespace crosstalk::analysis
