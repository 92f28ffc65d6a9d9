#include "analysis/stats/measurement.h"

#include <algorithm>
#include <map>

#include "core/model/volumes.h"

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

  // If only a subset of the samples was stored, its mean would miss a rare stall or count it many
  // times over. One rank's exact mean includes every stall once, so start from that, and use the
  // subset only to estimate how far the slowest rank lags behind that rank.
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
  const std::size_t size = workload.ring_size();
  for (std::uint32_t ring = 0; ring < results.size() / size; ++ring) {
    const auto ring_results = results.subspan(ring * size, size);
    Measurement ring_measurement;
    measure_collective(timed_ranks(workload, ring_results), read, ring_measurement);
    for (const RankResult& result : ring_results) {
      if (is_timed(workload, result.rank)) {
        measurement.unfinished = std::max(measurement.unfinished, result.counters.unfinished);
      }
    }
    if (ring_measurement.mean >= measurement.mean) {
      measurement.count = ring_measurement.count;
      measurement.mean = ring_measurement.mean;
      measurement.times = std::move(ring_measurement.times);
      measurement.slowest_ring = ring;
    }
  }
}

// Divides each rank's time by the lower quartile of its ring, which represents a healthy link.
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

// The counters hold the minimum age of the oldest open burst in each third of the phase. If the
// queue ever drains, that minimum stays the same. Under overload it keeps rising.
bool backlog_keeps_growing(const Counters& counters, Nanos every, Nanos phase) {
  const Nanos growth{counters.backlog_late_ns - counters.backlog_early_ns};
  return counters.backlog_early_ns < counters.backlog_middle_ns &&
         counters.backlog_middle_ns < counters.backlog_late_ns &&
         growth > std::max(every / 2, phase / 100);
}

// Returns the mean time that the sender spent on each burst, without the wait for earlier bursts.
// The first sample only marks the start, since it may have waited for the warm-up's bursts.
double service_time(std::span<const Sample> bursts) {
  Nanos busy{};
  std::int64_t finished = 0;
  for (std::size_t index = 1; index < bursts.size(); ++index) {
    const Sample& before = bursts[index - 1];
    const Sample& burst = bursts[index];
    busy += burst.began + burst.duration - std::max(burst.began, before.began + before.duration);
    finished += burst.finished ? burst.index - before.index : 0;
  }
  return real(busy.count()) / real(std::max<std::int64_t>(finished, 1));
}

// Irregular bursts build up a backlog at any load when several fall close together. That is
// overload only if the sender also needs longer for a burst than the mean gap between bursts.
bool is_overloaded(const ShuffleSpec& spec, const Counters& counters,
                   std::span<const Sample> bursts, Nanos phase) {
  if (!spec.every) {
    return false;
  }
  // With a peak profile, `every` is the length of a whole stage, not the gap between bursts.
  const Nanos gap = spec.peak_profile
                        ? from_seconds(seconds_for(spec.burst, demanded_rate(spec, *spec.every)))
                        : *spec.every;
  const bool uneven = !spec.aim && (spec.random_arrivals || spec.stragglers || spec.peak_profile);
  return backlog_keeps_growing(counters, gap, phase) &&
         (!uneven || service_time(bursts) > real(gap.count()));
}

// Each sender's burst or ping is a sample.
void measure_senders(const ShuffleSpec* shuffle, std::span<const RankResult> results,
                     const SampleReader& read, Nanos phase, Measurement& measurement) {
  double total = 0;
  for (const RankResult& result : results) {
    const std::vector<Sample> kept = read(result);
    measurement.count += result.counters.samples;
    measurement.unfinished += result.counters.unfinished;
    measurement.overloaded |=
        shuffle != nullptr && is_overloaded(*shuffle, result.counters, kept, phase);
    total += real(result.counters.total_ns);
    for (const Sample& sample : kept) {
      measurement.times.push_back(
          {real(sample.duration.count()), real(result.counters.samples) / real(std::ssize(kept))});
    }
    condense(measurement.times);
  }
  measurement.times.shrink_to_fit();
  measurement.mean = measurement.count > 0 ? total / real(measurement.count) : 0;
}

// A stored run may lack the goodput counters. Its goodput is then taken over the whole phase.
Counters with_goodput(Counters counters, Nanos phase) {
  if (counters.goodput_ns == 0) {
    counters.goodput_bytes = counters.bytes_measured;
    counters.goodput_ns = phase.count();
  }
  return counters;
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

bool sends_bursts(const WorkloadPlan& workload) {
  return workload.visit([](const CollectiveSpec&) { return false; },
                        [](const ShuffleSpec&) { return true; },
                        [](const ProbeSpec&) { return false; });
}

bool is_timed(const WorkloadPlan& workload, std::uint32_t rank) {
  const CollectiveSpec* spec = workload.collective();
  return spec == nullptr || spec->op != Op::broadcast ||
         (rank + 1) % workload.ring_size() == spec->root;
}

std::span<const RankResult> timed_ranks(const WorkloadPlan& workload,
                                        std::span<const RankResult> ring) {
  const CollectiveSpec* spec = workload.collective();
  if (spec == nullptr || (spec->op == Op::all_reduce && sends_only_to_next(workload))) {
    return ring;
  }
  // Ranks that are out of step meet the same delay in different iterations, so taking the longest
  // time of each iteration would count it more than once. The slowest rank's own times add up to
  // the elapsed time.
  const auto slowest = std::ranges::max_element(ring, {}, [&](const RankResult& each) {
    return is_timed(workload, each.rank) ? mean_of(each.counters) : -1;
  });
  return {slowest, 1};
}

BitRate goodput_in(const Counters& counters) {
  return counters.goodput_ns > 0
             ? rate_for(static_cast<Bytes>(counters.goodput_bytes), Nanos{counters.goodput_ns})
             : BitRate{};
}

Measurement measure(const WorkloadPlan& workload, std::span<const RankResult> results, Nanos phase,
                    const SampleReader& read) {
  Measurement measurement;
  for (const RankResult& result : results) {
    if (is_timed(workload, result.rank)) {
      measurement.max = std::max(measurement.max, real(result.counters.max_ns));
    }
    measurement.completions.merge(result.completions);
    measurement.ranks.push_back(with_goodput(result.counters, phase));
    measurement.threads.push_back(result.threads);
    measurement.message_means.push_back(mean_time(result.completions));
  }
  workload.visit(
      [&](const CollectiveSpec&) {
        measure_rings(workload, results, read, measurement);
        measurement.message_lags = lags_of(measurement.message_means, workload.ring_size());
      },
      [&](const ShuffleSpec& spec) { measure_senders(&spec, results, read, phase, measurement); },
      [&](const ProbeSpec&) { measure_senders(nullptr, results, read, phase, measurement); });
  return measurement;
}

}  // namespace crosstalk::analysis
