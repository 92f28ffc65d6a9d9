#pragma once

#include <array>
#include <map>

#include "analysis/stats/measurement.h"
#include "core/util/enum_names.h"

// Accumulates a workload's measurements over the rounds of a run, separately for the phases alone
// and together. Metrics and findings are computed from these series.

namespace crosstalk::analysis {

// The summary that is kept of one phase. Times are in nanoseconds.
struct Round {
  std::int64_t count = 0;
  std::int64_t unfinished = 0;
  double mean = 0;
  double p50 = 0;
  double p99 = 0;
  double slowest_rank = 0;  // The slowest rank's own mean time.
  // The longest mean time that a rank spent in a training step's exchanges.
  double slowest_exchange = 0;
  BitRate goodput;
  double in_burst_mean = 0;  // The mean of the samples that overlapped a burst, or zero.
  std::optional<RareBurstCost> rare_burst;
};

// Samples of many phases, in bounded memory.
struct Pool {
  std::int64_t count = 0;
  double total = 0;
  std::vector<Weighted> times;

  void add(std::span<const Weighted> samples);
};

// The times of one rank's messages over all rounds. A lag is the rank's mean message time divided
// by the lower quartile of its ring.
struct MessageTimes {
  double mean = 0;
  double mean_lag = 0;
  double min_lag = 0;
};

// A workload's measurements in one kind of phase. Each is folded into running totals, so that a day
// of rounds needs little more memory than one round.
class Series {
 public:
  void add(std::uint32_t round, const Measurement& measurement);
  const std::map<std::uint32_t, Round>& rounds() const { return rounds_; }

  Nanos measured(const Plan& plan) const { return plan.timing.phase * std::ssize(rounds_); }
  std::size_t rank_count() const { return ranks_.size(); }
  std::int64_t count() const { return count_; }
  std::int64_t unfinished() const { return unfinished_; }
  bool overloaded() const { return overloaded_; }
  // mean(), max() and quantile() need at least one sample.
  double mean() const { return total_time_ / real(count_); }
  double max() const { return max_; }
  double quantile(double share) const { return analysis::quantile(all_.times, share); }

  const std::vector<Weighted>& times() const { return all_.times; }
  const Pool& in_burst() const { return in_burst_; }
  const Pool& between_bursts() const { return between_bursts_; }
  Histogram completions() const;
  std::int64_t total(std::int64_t Counters::* counter) const;
  std::int64_t total(std::int64_t Counters::* counter, std::size_t rank) const;
  // Returns a rank's counter divided by its number of samples, or zero if it has none.
  double per_sample(std::int64_t Counters::* counter, std::size_t rank) const;
  // These return the payload rate that one rank of a shuffle received, and the sum over all ranks.
  BitRate goodput(std::size_t rank) const;
  BitRate total_goodput() const;
  // Returns the counter's largest value in any rank and phase.
  std::int64_t maximum(std::int64_t Counters::* counter) const { return maximum_.*counter; }
  // Returns a rank's threads, with their times summed over the rounds.
  std::vector<ThreadLoad> threads(std::size_t rank) const;
  const MessageTimes& messages(std::size_t rank) const { return ranks_.at(rank).messages; }

 private:
  struct RankTotals {
    Counters counters;
    std::vector<ThreadLoad> threads;
    MessageTimes messages;
  };

  void add_rank(const Measurement& measurement, std::size_t rank);

  std::map<std::uint32_t, Round> rounds_;
  std::int64_t count_ = 0;
  std::int64_t unfinished_ = 0;
  bool overloaded_ = false;
  double total_time_ = 0;
  double max_ = 0;
  Pool all_;
  Pool in_burst_;
  Pool between_bursts_;
  std::vector<Histogram::Bucket> completions_;
  std::vector<RankTotals> ranks_;
  Counters maximum_;
};

// The time from the end of a burst to the start of the first sample that took about as long as the
// samples alone in the same round.
struct Recovery {
  std::int64_t count = 0;
  double mean = 0;  // In nanoseconds, like `max`.
  double max = 0;
  bool lower_bound = false;  // Some burst began before the workload had recovered.
};

struct WorkloadSeries {
  Series alone;
  Series together;
  Recovery recovery;
  // Gaps by round, held until the same round's phase alone gives their baseline.
  std::map<std::uint32_t, std::vector<BurstSplit::Gap>> gaps;

  void add(std::uint32_t round, bool is_together, const Measurement& measurement);
  // Returns the phase alone and the phase together of each round that has both.
  std::vector<std::pair<const Round*, const Round*>> pairs() const;
};

// Without this, the overloads of name_of in this namespace would hide the one for named enums.
using crosstalk::name_of;

CROSSTALK_NAMED_ENUM(PhaseKind, alone, together)

// Selects WorkloadSeries::alone or WorkloadSeries::together.
using SeriesSelector = Series WorkloadSeries::*;

// A statistic of sample times, and the number of samples that it needs.
struct Statistic {
  std::string_view name;
  double share;  // The quantile, such as 0.99, or zero for the mean.
  double Round::* in_round;
  std::int64_t min_samples;
  // Needed for a value in each round, and so for an interval.
  std::int64_t min_samples_per_phase;

  double of(const Series& series) const {
    return share > 0 ? series.quantile(share) : series.mean();
  }
  double of(const Round& round) const { return round.*in_round; }
};
inline constexpr Statistic kMean{"mean", 0, &Round::mean, 1, 1};
inline constexpr Statistic kP50{"p50", 0.5, &Round::p50, 1, 1};
inline constexpr Statistic kP99{"p99", 0.99, &Round::p99, 100, 1000};
inline constexpr std::array kQuantiles{kP50, kP99};
inline constexpr std::array kStatistics{kMean, kP50, kP99};

Round round_of(const Measurement& measurement);
// A round's slowdown. That of the mean spreads the cost of a rare burst over its period.
double slowdown_in(const Statistic& statistic, const Round& alone, const Round& together);

// For each round in which a sample overlapped a burst, returns the mean of those samples divided by
// the mean alone.
std::vector<double> in_burst_ratios(const WorkloadSeries& series);

}  // namespace crosstalk::analysis
