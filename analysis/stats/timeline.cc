#include "analysis/stats/timeline.h"

#include <algorithm>
#include <map>

namespace crosstalk::analysis {
namespace {

Span span_of(const Sample& sample) { return {sample.began, sample.began + sample.duration}; }

double drift_between(const ClockOffset& before, const ClockOffset& after) {
  return to_seconds(after.offset - before.offset) / to_seconds(after.at - before.at);
}

// Returns the time until which the stored samples include every burst.
Nanos known_until(const ShuffleSpec& spec, const Sample& last, const Timing& timing) {
  return has_regular_bursts(spec) ? last.began + spec.every.value_or(0ns) : timing.phase;
}

struct TimedSample {
  Span span;
  Nanos duration{};
};

// An iteration lasts from its first rank's start until its last rank's end.
std::vector<TimedSample> timed_samples(std::span<const RankResult> results,
                                       const WorkloadPlan& workload, const SampleReader& read) {
  std::map<std::pair<std::int64_t, std::uint32_t>, TimedSample> by_sample;
  for (const RankResult& result : timed_ranks(workload, results)) {
    // A collective's ranks share each sample, while other workloads' ranks have their own.
    const std::uint32_t owner = workload.visit([](const CollectiveSpec&) { return 0U; },
                                               [&](const ShuffleSpec&) { return result.rank; },
                                               [&](const ProbeSpec&) { return result.rank; });
    for (const Sample& sample : read(result)) {
      const Span own = span_of(sample);
      TimedSample& timed = by_sample.try_emplace({sample.index, owner}, own).first->second;
      timed = {{std::min(timed.span.begin, own.begin), std::max(timed.span.end, own.end)},
               std::max(timed.duration, sample.duration)};
    }
  }
  std::vector<TimedSample> all;
  all.reserve(by_sample.size());
  for (const auto& [key, timed] : by_sample) {
    all.push_back(timed);
  }
  return all;
}

}  // namespace

bool has_regular_bursts(const ShuffleSpec& spec) {
  return !spec.random_arrivals && !spec.peak_profile && !spec.stragglers && !spec.aim &&
         !spec.ingest && spec.stages.empty();
}

void align_clocks(const Plan& plan, PhaseRecord& record) {
  const auto align = [&](std::size_t host, Nanos& time) {
    const ClockOffset& before = record.clocks[host];
    const double since = to_seconds(record.began + time - before.at);
    time -= from_seconds(since * drift_between(before, record.clocks_after[host]));
  };
  for (RankResult& result : record.results) {
    for (Sample& sample : result.samples) {
      align(plan.workloads[result.workload].ranks[result.rank].host, sample.began);
    }
  }
  std::map<std::string, std::size_t> hosts;
  for (std::size_t number = 0; const Host& host : plan.hosts) {
    hosts[host.name] = number++;
  }
  for (CounterTrace& trace : record.traces) {
    if (const auto host = hosts.find(trace.id.port.device);
        !trace.id.port.on_switch && host != hosts.end()) {
      for (TracePoint& point : trace.points) {
        align(host->second, point.at);
      }
    }
  }
}

void ClockHistory::add(const PhaseRecord& record) {
  if (!record.results.empty()) {
    const auto lateness = [](const RankResult& rank) { return rank.counters.start_late_ns; };
    const auto [first, last] = std::ranges::minmax_element(record.results, {}, lateness);
    start_spread_ =
        std::max(start_spread_.value_or(0ns), Nanos{lateness(*last) - lateness(*first)});
  }
  for (const std::vector<ClockOffset>* offsets : {&record.clocks, &record.clocks_after}) {
    if (offsets->empty()) {
      continue;
    }
    first_ = first_.empty() ? *offsets : first_;
    last_ = *offsets;
    clocks_.resize(offsets->size(), {.best = {.error = Nanos::max()}});
    for (std::size_t host = 0; const ClockOffset& offset : *offsets) {
      HostClock& clock = clocks_[host++];
      clock.best = offset.error < clock.best.error ? offset : clock.best;
      clock.worst_error = std::max(clock.worst_error, offset.error);
    }
  }
}

std::vector<HostClock> ClockHistory::clocks() const {
  std::vector<HostClock> clocks = clocks_;
  for (std::size_t host = 0; host < std::min(first_.size(), clocks.size()); ++host) {
    if (const Nanos span = last_[host].at - first_[host].at; span > 0ns) {
      clocks[host].drift = drift_between(first_[host], last_[host]);
      clocks[host].drift_error =
          to_seconds(first_[host].error + last_[host].error) / to_seconds(span);
    }
  }
  return clocks;
}

BurstTimeline::BurstTimeline(const Plan& plan, const PhaseRecord& record, SampleReader read)
    : read_(std::move(read)) {
  for (const RankResult& result : record.results) {
    const ShuffleSpec* shuffle = plan.workloads[result.workload].shuffle();
    const auto samples = shuffle != nullptr ? read_(result) : std::vector<Sample>{};
    if (samples.empty()) {
      continue;
    }
    all_bursts_stored_ &= !shuffle->every || std::ssize(samples) == result.counters.samples;
    std::vector<Span> spans;
    std::ranges::transform(samples, std::back_inserter(spans), span_of);
    const Span first = spans.front();
    // If bursts run back to back, one is always in flight, so one span covers the whole phase.
    spans.push_back(shuffle->every ? first
                                   : Span{-plan.timing.warmup,
                                          first.end + plan.timing.phase + plan.timing.deadline});
    known_ = {std::max(known_.begin, first.begin),
              std::min(known_.end, known_until(*shuffle, samples.back(), plan.timing))};
    add_bursts(std::move(spans));
  }
  for (const std::vector<ClockOffset>* offsets : {&record.clocks, &record.clocks_after}) {
    for (const ClockOffset& offset : *offsets) {
      error_ = std::max(error_, 2 * offset.error);
    }
  }
}

void BurstTimeline::add_bursts(std::vector<Span> spans) {
  spans.insert(spans.end(), bursts_.begin(), bursts_.end());
  bursts_.clear();
  std::ranges::stable_sort(spans, {}, &Span::begin);
  for (const Span& span : spans) {
    if (!bursts_.empty() && span.begin <= bursts_.back().end) {
      bursts_.back().end = std::max(bursts_.back().end, span.end);
    } else {
      bursts_.push_back(span);
    }
  }
}

BurstSplit BurstTimeline::split(std::span<const RankResult> results,
                                const WorkloadPlan& workload) const {
  BurstSplit split;
  if (bursts_.empty() || !all_bursts_stored_) {
    return split;
  }
  split.gaps.resize(bursts_.size());
  for (const auto& [span, duration] : timed_samples(results, workload, read_)) {
    // A sample is in neither group if the clocks' error makes its overlap uncertain.
    const auto overlapping = std::ranges::upper_bound(bursts_, span.begin + error_, {}, &Span::end);
    const auto next_burst = std::ranges::upper_bound(bursts_, span.begin - error_, {}, &Span::end);
    if (overlapping != bursts_.end() && overlapping->begin + error_ < span.end) {
      split.in_burst.push_back({real(duration.count())});
    } else if ((next_burst == bursts_.end() || next_burst->begin - error_ >= span.end) &&
               next_burst != bursts_.begin() && span.begin >= known_.begin &&
               span.end + error_ <= known_.end) {
      split.between_bursts.push_back({real(duration.count())});
      const std::size_t burst = next_burst - bursts_.begin() - 1;
      split.gaps[burst].emplace_back(span.begin - bursts_[burst].end, duration);
    }
  }
  std::erase_if(split.gaps, [](const BurstSplit::Gap& gap) { return gap.empty(); });
  return split;
}

}  // namespace crosstalk::analysis
