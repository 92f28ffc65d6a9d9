#include "analysis/stats/series.h"

#include <algorithm>
#include <functional>

#include "analysis/stats/rare_bursts.h"

namespace crosstalk::analysis {
namespace {

// A workload has recovered once a sample takes at most this many times the median alone.
constexpr double kRecoveredFactor = 1.1;

void add_gap(const BurstSplit::Gap& gap, double usual, Recovery& recovery) {
  std::optional<Nanos> recovered_after;
  Nanos last_began{};
  for (const auto& [began, duration] : gap) {
    last_began = std::max(last_began, began);
    recovered_after = real(duration.count()) <= usual
                          ? std::min(recovered_after.value_or(began), began)
                          : recovered_after;
  }
  const double nanos = real(recovered_after.value_or(last_began).count());
  recovery.lower_bound |= !recovered_after;
  recovery.max = std::max(recovery.max, nanos);
  recovery.mean += (nanos - recovery.mean) / real(++recovery.count);
}

BitRate summed_goodput(const auto& ranks, auto counters_of) {
  BitRate sum;
  for (const auto& rank : ranks) {
    sum.per_second += goodput_in(std::invoke(counters_of, rank)).per_second;
  }
  return sum;
}

}  // namespace

Round round_of(const Measurement& measurement) {
  Round round{measurement.count, measurement.unfinished, measurement.mean};
  for (const Statistic& statistic : kQuantiles) {
    round.*statistic.in_round =
        measurement.times.empty() ? 0 : quantile(measurement.times, statistic.share);
  }
  for (const Counters& rank : measurement.ranks) {
    round.slowest_rank = std::max(round.slowest_rank, mean_of(rank));
    round.slowest_exchange = std::max(
        round.slowest_exchange, rank.samples > 0 ? real(rank.exchange_ns) / real(rank.samples) : 0);
  }
  round.goodput = summed_goodput(measurement.ranks, std::identity{});
  round.in_burst_mean = measurement.bursts.in_burst_mean();
  round.rare_burst = measurement.rare_burst;
  return round;
}

double slowdown_in(const Statistic& statistic, const Round& alone, const Round& together) {
  if (statistic.in_round == &Round::mean && together.rare_burst) {
    return mean_over_period(*together.rare_burst, together.mean, alone.mean) / alone.mean;
  }
  return statistic.of(together) / statistic.of(alone);
}

void Pool::add(std::span<const Weighted> samples) {
  count += std::ssize(samples);
  for (const Weighted& sample : samples) {
    total += sample.value;
  }
  times.insert(times.end(), samples.begin(), samples.end());
  condense(times);
}

void Series::add(std::uint32_t round, const Measurement& measurement) {
  rounds_[round] = round_of(measurement);
  count_ += measurement.count;
  unfinished_ += measurement.unfinished;
  overloaded_ |= measurement.overloaded;
  total_time_ += measurement.mean * real(measurement.count);
  max_ = std::max(max_, measurement.max);
  all_.add(measurement.times);
  in_burst_.add(measurement.bursts.in_burst);
  between_bursts_.add(measurement.bursts.between_bursts);
  Histogram merged = measurement.completions;
  merged.merge(completions_);
  completions_ = merged.buckets();
  ranks_.resize(measurement.ranks.size());
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    add_rank(measurement, rank);
  }
}

void Series::add_rank(const Measurement& measurement, std::size_t rank) {
  auto& [counters, threads, messages] = ranks_[rank];
  for (const auto& [name, counter] : kCounters) {
    counters.*counter += measurement.ranks[rank].*counter;
    maximum_.*counter = std::max(maximum_.*counter, measurement.ranks[rank].*counter);
  }
  threads.resize(measurement.threads[rank].size());
  for (std::size_t index = 0; const ThreadLoad& thread : measurement.threads[rank]) {
    ThreadLoad& sum = threads[index++];
    sum = {thread.cpu, thread.remote, sum.busy + thread.busy,
           sum.run_queue_wait + thread.run_queue_wait};
  }
  const double lag = measurement.message_lags.empty() ? 0 : measurement.message_lags[rank];
  messages.mean += (measurement.message_means[rank] - messages.mean) / real(rounds_.size());
  messages.mean_lag += (lag - messages.mean_lag) / real(rounds_.size());
  messages.min_lag = rounds_.size() == 1 ? lag : std::min(messages.min_lag, lag);
}

Histogram Series::completions() const {
  Histogram merged;
  merged.merge(completions_);
  return merged;
}

std::int64_t Series::total(std::int64_t Counters::* counter) const {
  std::int64_t sum = 0;
  for (const RankTotals& rank : ranks_) {
    sum += rank.counters.*counter;
  }
  return sum;
}

std::int64_t Series::total(std::int64_t Counters::* counter, std::size_t rank) const {
  return ranks_.empty() ? 0 : ranks_.at(rank).counters.*counter;
}

double Series::per_sample(std::int64_t Counters::* counter, std::size_t rank) const {
  const std::int64_t samples = total(&Counters::samples, rank);
  return samples > 0 ? real(total(counter, rank)) / real(samples) : 0;
}

BitRate Series::goodput(std::size_t rank) const {
  return ranks_.empty() ? BitRate{} : goodput_in(ranks_.at(rank).counters);
}

BitRate Series::total_goodput() const { return summed_goodput(ranks_, &RankTotals::counters); }

std::vector<ThreadLoad> Series::threads(std::size_t rank) const {
  return ranks_.empty() ? std::vector<ThreadLoad>{} : ranks_.at(rank).threads;
}

void WorkloadSeries::add(std::uint32_t round, bool is_together, const Measurement& measurement) {
  (is_together ? together : alone).add(round, measurement);
  if (is_together) {
    gaps = {{round, measurement.bursts.gaps}};
  }
  const auto usual = alone.rounds().find(round);
  if (usual != alone.rounds().end() && usual->second.count > 0) {
    for (const BurstSplit::Gap& gap : gaps[round]) {
      add_gap(gap, kRecoveredFactor * usual->second.p50, recovery);
    }
    gaps.clear();
  }
}

std::vector<std::pair<const Round*, const Round*>> WorkloadSeries::pairs() const {
  std::vector<std::pair<const Round*, const Round*>> rounds;
  for (const auto& [round, beside] : together.rounds()) {
    if (const auto own = alone.rounds().find(round); own != alone.rounds().end()) {
      rounds.emplace_back(&own->second, &beside);
    }
  }
  return rounds;
}

std::vector<double> in_burst_ratios(const WorkloadSeries& series) {
  std::vector<double> ratios;
  for (const auto& [alone, together] : series.pairs()) {
    if (alone->mean > 0 && together->in_burst_mean > 0) {
      ratios.push_back(together->in_burst_mean / alone->mean);
    }
  }
  return ratios;
}

}  // namespace crosstalk::analysis
