#include "core/model/step_timetable.h"

#include <algorithm>

namespace crosstalk {
namespace {

Nanos forward_time(const TrainingStep& step) { return step.compute / 3; }
Nanos backward_time(const TrainingStep& step) { return step.compute - forward_time(step); }

// One of `parts` nearly equal parts, which add up to `whole` exactly.
Nanos part_of(Nanos whole, std::int64_t parts, std::int64_t index) {
  return whole / parts + Nanos{index < whole.count() % parts ? 1 : 0};
}

}  // namespace

StepTimetable::StepTimetable(const TrainingStep& step) {
  if (step.sharding == Sharding::fsdp) {
    plan_fsdp(step);
  } else {
    plan_data_parallel(step);
  }
  computed_at_.reserve(slices_.size() + 1);
}

void StepTimetable::plan_data_parallel(const TrainingStep& step) {
  slices_.push_back({forward_time(step)});
  for (std::uint32_t bucket = 0; bucket < step.buckets; ++bucket) {
    slices_.push_back({part_of(backward_time(step), step.buckets, bucket)});
    exchanges_.push_back({.after_slices = step.overlap ? slices_.size() : 1 + step.buckets});
  }
}

void StepTimetable::plan_fsdp(const TrainingStep& step) {
  const std::size_t count = 2 * std::size_t{step.buckets};
  // With overlap, the next slice's parameters are fetched while this one is computed.
  const std::size_t prefetched = step.overlap ? 1 : 0;
  for (std::size_t slice = 0; slice < count; ++slice) {
    while (slices_.size() < std::min(count, slice + prefetched + 1)) {
      exchanges_.push_back({.gathers = true, .after_slices = slice});
      const Nanos pass = slices_.size() < step.buckets ? forward_time(step) : backward_time(step);
      slices_.push_back(
          {part_of(pass, step.buckets, std::ssize(slices_) % step.buckets), exchanges_.size()});
    }
    if (slice >= step.buckets) {
      exchanges_.push_back({.after_slices = slice + 1});
    }
  }
}

void StepTimetable::begin(Time now) {
  finished_exchanges_ = 0;
  computed_at_.assign(1, now);
  schedule_ready_slices(now);
}

Time StepTimetable::ready_at() const {
  return computed_at_[exchanges_[finished_exchanges_].after_slices];
}

void StepTimetable::finish_exchange(Time now) {
  ++finished_exchanges_;
  schedule_ready_slices(now);
}

void StepTimetable::schedule_ready_slices(Time now) {
  for (std::size_t slice = computed_at_.size() - 1;
       slice < slices_.size() && slices_[slice].after_exchanges <= finished_exchanges_; ++slice) {
    computed_at_.push_back(std::max(computed_at_.back(), now) + slices_[slice].duration);
  }
}

Nanos step_time(const TrainingStep& step, Nanos exchange_time) {
  StepTimetable timetable(step);
  const auto count = static_cast<std::int64_t>(timetable.exchanges());
  Time now;
  timetable.begin(now);
  for (std::int64_t exchange = 0; exchange < count; ++exchange) {
    now = std::max(now, timetable.ready_at()) + part_of(exchange_time, count, exchange);
    timetable.finish_exchange(now);
  }
  return now - Time{};
}

}  // namespace crosstalk
