#include "gen/counters/update_timing.h"

#include <algorithm>

namespace crosstalk::counters {
namespace {

// This is TCP's minimum retransmission timeout, during which even a healthy link may be idle.
constexpr Nanos kMinNormalSilence = 200ms;

void narrow_to(std::optional<UpdateInterval>& known, const std::optional<UpdateInterval>& seen) {
  if (known && seen) {
    known->narrow(*seen);
  } else if (seen) {
    known = seen;
  }
}

}  // namespace

void UpdateInterval::narrow(const UpdateInterval& other) {
  shortest_seen = std::min(shortest_seen, other.shortest_seen);
  upper_bound = std::min(upper_bound, other.upper_bound);
}

std::optional<UpdateInterval> interval_of(std::span<const ValueRun> runs,
                                          std::span<const Nanos> times) {
  std::optional<UpdateInterval> interval;
  for (std::size_t index = 2; index < runs.size(); ++index) {
    // At least two updates lie between the last read of one value and the first read of the value
    // after next, so that span is an upper bound.
    const Nanos seen = times[runs[index].first];
    narrow_to(interval, UpdateInterval{seen - times[runs[index - 1].first],
                                       seen - times[runs[index - 2].last]});
  }
  return interval;
}

void UpdateTiming::begin_phase() {
  change_times_.clear();
  has_byte_counters_ = false;
}

void UpdateTiming::add(const CounterId& id, std::span<const ValueRun> runs,
                       std::span<const Nanos> times, bool interval_is_stated) {
  has_byte_counters_ |= is_bytes(id.counter_kind);
  for (std::size_t index = 1; index < runs.size(); ++index) {
    change_times_.insert(times[runs[index].first]);
  }
  if (interval_is_stated) {
    return;
  }
  const auto own = interval_of(runs, times);
  narrow_to(shortest_interval_, own);
  if (is_bytes(id.counter_kind) && runs.size() > 1) {
    narrow_to(byte_intervals_[{id.counter_kind, id.priority == kWholePort}], own);
  }
}

std::optional<UpdateInterval> UpdateTiming::interval() const {
  std::optional<UpdateInterval> slowest = shortest_interval_;
  for (const auto& [group, own] : byte_intervals_) {
    if (!own || !slowest) {
      return std::nullopt;
    }
    slowest = {std::max(slowest->shortest_seen, own->shortest_seen),
               std::max(slowest->upper_bound, own->upper_bound)};
  }
  return slowest;
}

std::optional<Nanos> UpdateTiming::last_change() const {
  return change_times_.empty() ? std::nullopt : std::optional(*change_times_.rbegin());
}

// With regular changes the result is little more than their period. With random bursts it is up to
// twice the longest gap.
Nanos UpdateTiming::longest_normal_silence() const {
  Nanos longest{};
  Nanos shortest = Nanos::max();
  for (std::optional<Nanos> before; const Nanos at : change_times_) {
    if (before) {
      longest = std::max(longest, at - *before);
      shortest = std::min(shortest, at - *before);
    }
    before = at;
  }
  return std::max(kMinNormalSilence, 2 * longest - std::min(shortest, longest));
}

}  // namespace crosstalk::counters
