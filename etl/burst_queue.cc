#include "etl/burst_queue.h"

#include <algorithm>

namespace crosstalk::etl {

BurstQueue::BurstQueue(const Assignment& assignment)
    : assignment_(assignment),
      slots_(std::get<ShuffleSpec>(assignment.workload.spec).in_flight, {kNever, kNever}),
      samples_(derive_seed(assignment.seed, assignment.rank), assignment.workload.max_samples) {
  if (const auto& spec = std::get<ShuffleSpec>(assignment.workload.spec);
      spec.every && !spec.ingest) {
    arrivals_.emplace(assignment);
  }
}

void BurstQueue::start(const Window& window) {
  window_ = window;
  std::ranges::fill(slots_, Slot{.due = window.start, .free_since = window.start});
  const auto& spec = std::get<ShuffleSpec>(assignment_.workload.spec);
  if (spec.every && spec.ingest) {
    consumer_.emplace(*spec.every, window);
  } else if (arrivals_) {
    arrivals_->start(window);
  }
}

Time BurstQueue::due(std::int64_t burst) const {
  if (burst < begun_) {
    return slot_of(burst).due;
  }
  return arrivals_ ? arrivals_->due() : slot_of(burst).free_since;
}

Time BurstQueue::next_begin() const {
  const bool has_room = begun_ - finished_ < std::ssize(slots_);
  return has_room && !stopped_ ? due(begun_) : kNever;
}

// If no burst was due in the window, the first one after it is measured. A phase without a sample
// would hide slow rounds.
bool BurstQueue::is_measured(Time due_at) const {
  return window_.contains(due_at) || (due_at >= window_.end && measured_begun_ == 0);
}

bool BurstQueue::try_begin(Time now) {
  const Time due_at = next_begin();
  if (now < due_at) {
    return false;
  }
  if (arrivals_) {
    arrivals_->advance();
  }
  Slot& slot = slot_of(begun_++);
  slot.due = due_at;
  slot.measured = is_measured(due_at);
  if (slot.measured) {
    ++measured_begun_;
    const Nanos start_delay = now - std::max(due_at, slot.free_since);
    total_start_delay_ += start_delay;
    max_start_delay_ = std::max(max_start_delay_, start_delay);
  }
  return true;
}

std::optional<Time> BurstQueue::measured_from(std::int64_t burst) const {
  const Slot& slot = slot_of(burst);
  return slot.measured ? std::optional(slot.due) : std::nullopt;
}

void BurstQueue::finish_oldest(Time now) {
  Slot& slot = slot_of(finished_);
  if (slot.measured && !stopped_) {
    record(finished_, slot.due, now, true);
  }
  slot.free_since = consumer_ ? consumer_->consume(now) : now;
  ++finished_;
}

void BurstQueue::stop(Time now) {
  stopped_ = true;
  for (std::int64_t burst = finished_; burst < begun_; ++burst) {
    // A sender that never finished its warm-up is recorded too.
    const bool stuck = measured_begun_ == 0 && !arrivals_;
    if (slot_of(burst).measured || stuck) {
      record(burst, due(burst), now, false);
    }
  }
  // Bursts that were due but never began are lower bounds too.
  for (std::int64_t burst = begun_; arrivals_ && arrivals_->due() < std::min(now, window_.end);
       ++burst) {
    if (window_.contains(arrivals_->due())) {
      record(burst, arrivals_->due(), now, false);
    }
    arrivals_->advance();
  }
  starved_ = consumer_ ? consumer_->starvation_until(now) : 0ns;
}

bool BurstQueue::settled() const {
  return measured_begun_ > 0 && due(finished_) >= window_.end &&
         samples_.count() == measured_begun_;
}

void BurstQueue::track_backlog(Time now) {
  if (arrivals_ && window_.contains(now)) {
    const auto third =
        (now - window_.begin) * std::ssize(min_backlog_) / (window_.end - window_.begin);
    const Nanos age = std::max(now - due(finished_), Nanos::zero());
    min_backlog_[third] = std::min(min_backlog_[third], age);
  }
}

void BurstQueue::record(std::int64_t burst, Time due_at, Time now, bool finished) {
  samples_.record({burst, due_at - window_.begin, now - due_at, finished});
}

RankResult BurstQueue::result() const {
  const auto observed = [this](std::size_t third) {
    return min_backlog_[third] == Nanos::max() ? 0 : min_backlog_[third].count();
  };
  RankResult result = samples_.result();
  result.counters.started = begun_;
  result.counters.starved_ns = starved_.count();
  result.counters.late_ns = total_start_delay_.count();
  result.counters.late_max_ns = max_start_delay_.count();
  result.counters.backlog_early_ns = observed(0);
  result.counters.backlog_middle_ns = observed(1);
  result.counters.backlog_late_ns = observed(2);
  return result;
}

}  // namespace crosstalk::etl
