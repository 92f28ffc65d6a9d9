#include "gen/counters/update_timing.h"

#include <algorithm>

namespace crosstalk::counters {
namespace {

// TCP's shortest retransmission timeout, for which a healthy link may carry nothing.
constexpr Nanos kAlwaysNormalSilence = 200ms;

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
    // Two updates lie between the last answer with one value and the first with the next but one.
    const Nanos seen = times[runs[index].first];
    narrow_to(interval, UpdateInterval{seen - times[runs[index - 1].first],
                                       seen - times[runs[index - 2].last]});
  }
  return interval;
}

void UpdateTiming::begin_phase() {
  changes_.clear();
  has_bytes_ = false;
}

void UpdateTiming::add(const CounterId& id, std::span<const ValueRun> runs,
                       std::span<const Nanos> times) {
  has_bytes_ |= is_bytes(id.counter_kind);
  for (std::size_t index = 1; index < runs.size(); ++index) {
    changes_.insert(times[runs[index].first]);
  }
  const auto own = interval_of(runs, times);
  narrow_to(of_any_, own);
  if (is_bytes(id.counter_kind) && runs.size() > 1) {
    narrow_to(of_bytes_[{id.counter_kind, id.priority == kWholePort}], own);
  }
}

std::optional<UpdateInterval> UpdateTiming::interval() const {
  std::optional<UpdateInterval> slowest = of_any_;
  for (const auto& [group, own] : of_bytes_) {
    if (!own || !slowest) {
      return std::nullopt;
    }
    slowest = {std::max(slowest->shortest_seen, own->shortest_seen),
               std::max(slowest->upper_bound, own->upper_bound)};
  }
  return slowest;
}

std::optional<Nanos> UpdateTiming::last_change() const {
  return changes_.empty() ? std::nullopt : std::optional(*changes_.rbegin());
}

// Regular changes give little more than their period. Random bursts give twice the longest gap.
Nanos UpdateTiming::longest_normal_silence() const {
  Nanos longest{};
  Nanos shortest = Nanos::max();
  for (std::optional<Nanos> before; const Nanos at : changes_) {
    if (before) {
      longest = std::max(longest, at - *before);
      shortest = std::min(shortest, at - *before);
    }
    before = at;
  }
  return std::max(kAlwaysNormalSilence, 2 * longest - std::min(shortest, longest));
}

}  // namespace crosstalk::counters
