#include "etl/bursts.h"

#include <algorithm>

namespace crosstalk::etl {

Bursts::Bursts(const ShuffleSpec& spec, std::uint64_t seed)
    : every_(spec.every.value_or(Nanos::zero())), slots_(spec.in_flight), samples_(seed) {}

void Bursts::start(const Window& window) {
  window_ = window;
  first_due_ = window.start;
  if (every_ > Nanos::zero()) {
    first_due_ += (window.begin - window.start) % every_;  // So one is due as the window opens.
  }
  std::ranges::fill(slots_, Slot{.due = first_due_, .free_since = first_due_});
}

Time Bursts::due(std::int64_t burst) const {
  if (every_ > Nanos::zero()) {
    return first_due_ + burst * every_;
  }
  return burst < begun_ ? slot_of(burst).due : slot_of(burst).free_since;
}

Time Bursts::next_begin() const {
  const bool has_room = begun_ - finished_ < std::ssize(slots_);
  return has_room && !stopped_ && first_due_ != kNever ? due(begun_) : kNever;
}

// The first counts even past the window's end: a phase without a sample would hide slow rounds.
bool Bursts::would_count(Time due_at) const {
  return window_.contains(due_at) || (due_at >= window_.end && counting_ == 0);
}

bool Bursts::try_begin(Time now) {
  const Time due_at = next_begin();
  if (now < due_at) {
    return false;
  }
  Slot& slot = slot_of(begun_++);
  slot.due = due_at;
  slot.counts = would_count(due_at);
  if (slot.counts) {
    ++counting_;
    const Nanos late = now - std::max(due_at, slot.free_since);
    late_ += late;
    latest_ = std::max(latest_, late);
  }
  return true;
}

std::optional<Time> Bursts::counted_from(std::int64_t burst) const {
  const Slot& slot = slot_of(burst);
  return slot.counts ? std::optional(slot.due) : std::nullopt;
}

void Bursts::finish_oldest(Time now) {
  Slot& slot = slot_of(finished_);
  if (slot.counts && !stopped_) {
    record(finished_, slot.due, now, true);
  }
  slot.free_since = now;
  ++finished_;
}

void Bursts::stop(Time now) {
  stopped_ = true;
  for (std::int64_t burst = finished_; burst < begun_; ++burst) {
    // A sender stuck in its warm-up is a result too.
    const bool stuck = counting_ == 0 && every_ == Nanos::zero();
    if (slot_of(burst).counts || stuck) {
      record(burst, due(burst), now, false);
    }
  }
  if (every_ > Nanos::zero() && first_due_ != kNever) {
    for (std::int64_t burst = begun_; due(burst) < std::min(now, window_.end); ++burst) {
      if (window_.contains(due(burst))) {
        record(burst, due(burst), now, false);
      }
    }
  }
}

bool Bursts::settled() const {
  return counting_ > 0 && due(finished_) >= window_.end && samples_.count() == counting_;
}

void Bursts::watch_backlog(Time now) {
  if (every_ > Nanos::zero() && window_.contains(now)) {
    const auto third =
        (now - window_.begin) * std::ssize(least_backlog_) / (window_.end - window_.begin);
    const Nanos age = std::max(now - due(finished_), Nanos::zero());
    least_backlog_[third] = std::min(least_backlog_[third], age);
  }
}

void Bursts::record(std::int64_t burst, Time due_at, Time now, bool finished) {
  samples_.record({burst, due_at - window_.begin, now - due_at, finished});
}

RankResult Bursts::result() const {
  const auto observed = [this](std::size_t third) {
    return least_backlog_[third] == Nanos::max() ? 0 : least_backlog_[third].count();
  };
  RankResult result = samples_.result();
  result.counters.started = begun_;
  result.counters.late_ns = late_.count();
  result.counters.late_max_ns = latest_.count();
  result.counters.backlog_early_ns = observed(0);
  result.counters.backlog_middle_ns = observed(1);
  result.counters.backlog_late_ns = observed(2);
  return result;
}

}  // namespace crosstalk::etl
