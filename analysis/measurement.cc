#include "analysis/measurement.h"

#include <algorithm>
#include <map>

namespace crosstalk::analysis {
namespace {

double mean_time(std::span<const Histogram::Bucket> buckets) {
  double total = 0;
  std::int64_t count = 0;
  for (const Histogram::Bucket& bucket : buckets) {
    total += real(bucket.floor.count()) * real(bucket.count);
    count += bucket.count;
  }
  return count > 0 ? total / real(count) : 0;
}

// An iteration takes as long as its slowest rank.
void measure_collective(std::span<const RankResult> results, const SampleReader& read,
                        Measurement& measurement) {
  std::map<std::int64_t, Nanos> slowest;
  for (const RankResult& result : results) {
    measurement.count = std::max(measurement.count, result.counters.samples);
    measurement.unfinished = std::max(measurement.unfinished, result.counters.unfinished);
    for (const Sample& sample : read(result)) {
      slowest[sample.index] = std::max(slowest[sample.index], sample.duration);
    }
  }
  if (slowest.empty()) {
    return;
  }
  double total = 0;
  for (const auto& [index, duration] : slowest) {
    measurement.times.push_back(
        {real(duration.count()), real(measurement.count) / real(std::ssize(slowest))});
    total += real(duration.count());
  }
  measurement.mean = total / real(std::ssize(slowest));

  // A subset would miss a rare stall, or count it many times over. One rank's exact mean has every
  // stall once, so the subset is asked only how far behind that rank the slowest is.
  const RankResult& reference = *std::ranges::max_element(
      results, {}, [](const RankResult& each) { return mean_of(each.counters); });
  if (const std::vector<Sample> kept = read(reference);
      reference.counters.samples > std::ssize(kept) && !kept.empty()) {
    Nanos lag{};
    for (const Sample& sample : kept) {
      lag += slowest[sample.index] - sample.duration;
    }
    measurement.mean = mean_of(reference.counters) + real(lag.count()) / real(std::ssize(kept));
  }
}

// A job waits for the slowest of its rails.
void measure_rings(const WorkloadPlan& workload, std::span<const RankResult> results,
                   const SampleReader& read, Measurement& measurement) {
  const auto timed = [&](const RankResult& each) { return is_timed(workload, each.rank); };
  const std::size_t size = workload.ring_size();
  for (std::uint32_t ring = 0; ring < results.size() / size; ++ring) {
    const auto own = results.subspan(ring * size, size);
    const auto first = std::ranges::find_if(own, timed);
    Measurement of_ring;
    measure_collective({first, std::find_if_not(first, own.end(), timed)}, read, of_ring);
    measurement.unfinished = std::max(measurement.unfinished, of_ring.unfinished);
    if (of_ring.mean >= measurement.mean) {
      measurement.count = of_ring.count;
      measurement.mean = of_ring.mean;
      measurement.times = std::move(of_ring.times);
      measurement.slowest_ring = ring;
    }
  }
}

// A quick link is a ring's lower quartile.
std::vector<double> lags_of(std::vector<double> times, std::size_t ring_size) {
  for (std::size_t first = 0; first + ring_size <= times.size(); first += ring_size) {
    const auto ring = std::span{times}.subspan(first, ring_size);
    std::vector<double> sorted(ring.begin(), ring.end());
    std::ranges::sort(sorted);
    for (double& time : ring) {
      time = sorted.front() > 0 ? time / sorted[ring_size / 4] : 0;
    }
  }
  return times;
}

// A queue that ever empties keeps returning to the same least age; an overloaded one does not.
bool backlog_keeps_growing(const Counters& counters, Nanos every, Nanos phase) {
  const Nanos growth{counters.backlog_late_ns - counters.backlog_early_ns};
  return counters.backlog_early_ns < counters.backlog_middle_ns &&
         counters.backlog_middle_ns < counters.backlog_late_ns &&
         growth > std::max(every / 2, phase / 100);
}

// The mean. A heartbeat's `every` is a whole stage.
std::optional<Nanos> burst_period(const ShuffleSpec& spec) {
  return spec.heartbeat ? from_seconds(seconds_for(spec.burst, spec.heartbeat->steady))
                        : spec.every;
}

// Each sender's burst or ping is a sample.
void measure_senders(std::optional<Nanos> burst_period, std::span<const RankResult> results,
                     const SampleReader& read, Nanos phase, Measurement& measurement) {
  double total = 0;
  for (const RankResult& result : results) {
    measurement.count += result.counters.samples;
    measurement.unfinished += result.counters.unfinished;
    measurement.overloaded |=
        burst_period && backlog_keeps_growing(result.counters, *burst_period, phase);
    total += real(result.counters.total_ns);
    const std::vector<Sample> kept = read(result);
    for (const Sample& sample : kept) {
      measurement.times.push_back(
          {real(sample.duration.count()), real(result.counters.samples) / real(std::ssize(kept))});
    }
    condense(measurement.times);
  }
  measurement.times.shrink_to_fit();
  measurement.mean = measurement.count > 0 ? total / real(measurement.count) : 0;
}

}  // namespace

double BurstSplit::in_burst_mean() const {
  double total = 0;
  for (const Weighted& sample : in_burst) {
    total += sample.value;
  }
  return in_burst.empty() ? 0 : total / real(in_burst.size());
}

double mean_of(const Counters& counters) {
  return counters.samples > 0 ? real(counters.total_ns) / real(counters.samples) : 0;
}

bool is_timed(const WorkloadPlan& workload, std::uint32_t rank) {
  const CollectiveSpec* spec = workload.collective();
  return spec == nullptr || spec->op != Op::broadcast ||
         (rank + 1) % workload.ring_size() == spec->root;
}

Measurement measure(const WorkloadPlan& workload, std::span<const RankResult> results, Nanos phase,
                    const SampleReader& read) {
  Measurement measurement;
  for (const RankResult& result : results) {
    if (is_timed(workload, result.rank)) {
      measurement.max = std::max(measurement.max, real(result.counters.max_ns));
    }
    measurement.completions.merge(result.completions);
    measurement.ranks.push_back(result.counters);
    measurement.threads.push_back(result.threads);
    measurement.message_means.push_back(mean_time(result.completions));
  }
  if (workload.collective() != nullptr) {
    measure_rings(workload, results, read, measurement);
    measurement.message_lags = lags_of(measurement.message_means, workload.ring_size());
  } else {
    const ShuffleSpec* shuffle = workload.shuffle();
    measure_senders(shuffle != nullptr ? burst_period(*shuffle) : std::nullopt, results, read,
                    phase, measurement);
  }
  return measurement;
}

}  // namespace crosstalk::analysis
