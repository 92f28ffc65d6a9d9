#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/statistics.h"
#include "core/histogram.h"
#include "core/plan.h"
#include "core/samples.h"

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
  BurstSplit bursts;
};

// `results` has one entry for each rank, in order.
Measurement measure(const WorkloadPlan& workload, std::span<const RankResult> results, Nanos phase);

// A workload's measurements alone, or together with the others, by round.
class Series {
 public:
  void add(std::uint32_t round, Measurement measurement) {
    rounds_[round] = std::move(measurement);
  }
  const std::map<std::uint32_t, Measurement>& rounds() const { return rounds_; }

  Nanos measured(const Plan& plan) const { return plan.timing.phase * std::ssize(rounds_); }
  std::int64_t count() const;
  std::int64_t unfinished() const;
  bool overloaded() const;
  // These need a count above zero.
  double mean() const;
  double max() const;
  double quantile(double share) const;

  Histogram completions() const;
  std::int64_t total(std::int64_t Counters::* counter) const;
  std::int64_t total(std::int64_t Counters::* counter, std::size_t rank) const;
  std::int64_t greatest(std::int64_t Counters::* counter) const;
  // With their times summed over rounds.
  std::vector<ThreadLoad> threads(std::size_t rank) const;

 private:
  std::map<std::uint32_t, Measurement> rounds_;
};

struct WorkloadSeries {
  Series alone;
  Series together;

  // Alone and together, of the rounds that have both.
  std::vector<std::pair<const Measurement*, const Measurement*>> pairs() const;
};

using Condition = Series WorkloadSeries::*;

}  // namespace crosstalk::analysis
