#pragma once

#include <array>
#include <map>

#include "analysis/stats/measurement.h"

namespace crosstalk::analysis {

// All that is kept of one phase by itself. Times are in nanoseconds.
struct Round {
  std::int64_t count = 0;
  std::int64_t unfinished = 0;
  double mean = 0;
  double p50 = 0;
  double p99 = 0;
  double slowest_rank = 0;      // Its own mean.
  double slowest_exchange = 0;  // Of a rank's mean time in a step's exchanges.
  BitRate goodput;
  double in_burst_mean = 0;  // The mean of the samples that met a burst. Zero if none did.
};

// Samples of many phases, in bounded memory.
struct Pool {
  std::int64_t count = 0;
  double total = 0;
  std::vector<Weighted> times;

  void add(std::span<const Weighted> samples);
};

// What one rank's messages took, through the rounds.
struct MessageTimes {
  double mean = 0;
  double mean_lag = 0;
  double min_lag = 0;
};

// A workload's measurements alone, or together with the others. It folds each into its totals, so
// that a day's rounds need little more memory than one.
class Series {
 public:
  void add(std::uint32_t round, const Measurement& measurement);
  const std::map<std::uint32_t, Round>& rounds() const { return rounds_; }

  Nanos measured(const Plan& plan) const { return plan.timing.phase * std::ssize(rounds_); }
  std::size_t rank_count() const { return ranks_.size(); }
  std::int64_t count() const { return count_; }
  std::int64_t unfinished() const { return unfinished_; }
  bool overloaded() const { return overloaded_; }
  // These need a count above zero.
  double mean() const { return total_time_ / real(count_); }
  double max() const { return max_; }
  double quantile(double share) const { return analysis::quantile(all_.times, share); }

  const std::vector<Weighted>& times() const { return all_.times; }
  const Pool& in_burst() const { return in_burst_; }
  const Pool& between_bursts() const { return between_bursts_; }
  Histogram completions() const;
  std::int64_t total(std::int64_t Counters::* counter) const;
  std::int64_t total(std::int64_t Counters::* counter, std::size_t rank) const;
  // For each of a rank's samples. Zero without any.
  double per_sample(std::int64_t Counters::* counter, std::size_t rank) const;
  // What one rank of a shuffle received.
  BitRate goodput(std::size_t rank) const;
  // In any rank and phase.
  std::int64_t maximum(std::int64_t Counters::* counter) const { return maximum_.*counter; }
  // With their times summed over rounds.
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

// From the end of each burst until a sample began that took no longer than usual in its round.
struct Recovery {
  std::int64_t count = 0;
  double mean = 0;  // This and the next: in nanoseconds.
  double max = 0;
  bool lower_bound = false;  // The next burst came first.
};

struct WorkloadSeries {
  Series alone;
  Series together;
  Recovery recovery;
  std::map<std::uint32_t, std::vector<BurstSplit::Gap>> gaps;  // Until their round has been alone.

  void add(std::uint32_t round, bool is_together, const Measurement& measurement);
  // Alone and together, of the rounds that have both.
  std::vector<std::pair<const Round*, const Round*>> pairs() const;
};

enum class PhaseKind : std::uint8_t { alone, together };

constexpr std::string_view name_of(PhaseKind phase) {
  return phase == PhaseKind::alone ? "alone" : "together";
}

using Condition = Series WorkloadSeries::*;

struct Statistic {
  std::string_view name;
  double share;  // Of a quantile; zero for the mean.
  double Round::* in_round;
  std::int64_t min_samples;
  std::int64_t min_samples_per_phase;  // For a value in each round, and so for an interval.

  double of(const Series& series) const {
    return share > 0 ? series.quantile(share) : series.mean();
  }
  double of(const Round& round) const { return round.*in_round; }
};
inline constexpr std::array kQuantiles{Statistic{"p50", 0.5, &Round::p50, 1, 1},
                                       Statistic{"p99", 0.99, &Round::p99, 100, 1000}};
inline constexpr std::array kStatistics{Statistic{"mean", 0, &Round::mean, 1, 1}, kQuantiles[0],
                                        kQuantiles[1]};

Round round_of(const Measurement& measurement);

// For each round in which a sample met a burst: the mean of those samples over the mean alone.
std::vector<double> in_burst_ratios(const WorkloadSeries& series);

}  // namespace crosstalk::analysis
