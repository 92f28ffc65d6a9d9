#pragma once

#include <span>
#include <vector>

#include "analysis/stats/statistics.h"
#include "analysis/store/run.h"
#include "core/plan/plan.h"
#include "core/results/histogram.h"
#include "core/results/samples.h"

namespace crosstalk::analysis {

constexpr double real(std::integral auto count) { return static_cast<double>(count); }

struct Span {
  Nanos begin{};
  Nanos end{};
};

// A phase's kept samples, by whether they met a burst.
struct BurstSplit {
  // The samples from one burst's end to the next burst: how long after it each began, and took.
  using Gap = std::vector<std::pair<Nanos, Nanos>>;

  std::vector<Weighted> in_burst;
  std::vector<Weighted> between_bursts;
  std::vector<Gap> gaps;

  // Zero if no sample met a burst.
  double in_burst_mean() const;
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
  std::vector<std::vector<ThreadLoad>> threads;  // By rank.
  std::vector<double> message_means;             // Likewise. Zero where none was timed.
  std::vector<double> message_lags;  // Those, over a quick link's of the same ring; or zero.
  BurstSplit bursts;
  std::uint32_t slowest_ring = 0;  // Of several, each on its rail: the one whose times these are.
};

// A broadcast's root and relays run ahead of the data and then wait, so that the longest of their
// times would add up to more than has passed. Only the end of its chain is timed.
bool is_timed(const WorkloadPlan& workload, std::uint32_t rank);
// The ranks, of one ring's, whose samples give the workload's times.
std::span<const RankResult> timed_ranks(const WorkloadPlan& workload,
                                        std::span<const RankResult> ring);

// Of one rank's samples. Zero without any.
double mean_of(const Counters& counters);
// What one rank of a shuffle received, from its counters in a Measurement.
BitRate goodput_in(const Counters& counters);

// `results` has one entry for each rank, in order; or for each of one ring.
Measurement measure(const WorkloadPlan& workload, std::span<const RankResult> results, Nanos phase,
                    const SampleReader& read = samples_within);

}  // namespace crosstalk::analysis
