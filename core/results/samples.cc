#include "core/results/samples.h"

#include <algorithm>

#include "core/util/random.h"

namespace crosstalk {

void merge_thread_result(RankResult& rank, const RankResult& thread) {
  for (const auto counter :
       {&Counters::bytes_sent, &Counters::bytes_received, &Counters::bytes_measured,
        &Counters::bytes_resent, &Counters::bytes_spilled, &Counters::wrong, &Counters::ring_drops,
        &Counters::handed_over, &Counters::goodput_bytes}) {
    rank.counters.*counter += thread.counters.*counter;
  }
  for (const auto counter :
       {&Counters::sum_ns, &Counters::nap_ns, &Counters::start_late_ns, &Counters::goodput_ns}) {
    rank.counters.*counter = std::max(rank.counters.*counter, thread.counters.*counter);
  }
  rank.counters.drained = std::min(rank.counters.drained, thread.counters.drained);
  Histogram completions;
  completions.merge(rank.completions);
  completions.merge(thread.completions);
  rank.completions = completions.buckets();
  rank.paths.insert(rank.paths.end(), thread.paths.begin(), thread.paths.end());
  rank.threads.insert(rank.threads.end(), thread.threads.begin(), thread.threads.end());
}

SampleLog::SampleLog(std::uint64_t seed, std::size_t capacity) : seed_(seed), kept_(capacity) {}

void SampleLog::record(const Sample& sample) {
  // This is reservoir sampling. Each draw depends only on the seed and the count, so all ranks
  // agree.
  auto slot = static_cast<std::uint64_t>(counters_.samples);
  if (slot >= kept_.size()) {
    slot = derive_seed(seed_, slot) % (slot + 1);
  }
  if (slot < kept_.size()) {
    kept_[slot] = sample;
  }
  ++counters_.samples;
  counters_.unfinished += sample.finished ? 0 : 1;
  counters_.total_ns += sample.duration.count();
  counters_.max_ns = std::max(counters_.max_ns, sample.duration.count());
}

RankResult SampleLog::result() const {
  RankResult result{.counters = counters_};
  const auto used = std::min(counters_.samples, std::ssize(kept_));
  result.samples.assign(kept_.begin(), kept_.begin() + used);
  std::ranges::sort(result.samples, {}, &Sample::index);
  return result;
}

}  // namespace crosstalk
