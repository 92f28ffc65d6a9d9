#include "etl/arrival_process.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl {

ArrivalProcess::ArrivalProcess(const Assignment& assignment)
    : spec_(&std::get<ShuffleSpec>(assignment.workload.spec)),
      period_(spec_->every.value_or(1ns)),
      random_(derive_seed(assignment.seed, assignment.rank, 1)),
      shared_seed_(assignment.seed),
      stage_bursts_(bursts_of(spec_->stages)) {
  if (const std::optional<StepAlignment> aim = spec_->aim; aim && assignment.step_events) {
    step_event_ =
        aim->at_compute ? &assignment.step_events->compute : &assignment.step_events->exchange;
  }
}

void ArrivalProcess::start(const Window& window) {
  start_ = window.start;
  origin_ = window.start + (window.begin - window.start) % period_;
  if (spec_->once_per_phase) {
    // The other workloads' samples must have begun before the burst does. Its time varies with the
    // round, so that it meets different parts of a training step.
    const double share = kEarliestSingleBurst + (kLatestSingleBurst - kEarliestSingleBurst) *
                                                    Random(shared_seed_).fraction();
    origin_ = window.begin + from_seconds(share * to_seconds(window.end - window.begin));
  }
  if (spec_->peak_profile) {
    // Start one period early, so that the warm-up runs the end of the previous period.
    origin_ -= period_;
    while (nominal_time() < start_) {
      ++burst_;
    }
  }
  draw_random_delays();
}

Time ArrivalProcess::due() const {
  const Time time = start_ == kNever ? kNever : nominal_time();
  return time == kNever ? kNever : std::max(time + straggler_delay_, last_due_);
}

void ArrivalProcess::advance() {
  last_due_ = due();
  ++burst_;
  draw_random_delays();
}

Time ArrivalProcess::nominal_time() const {
  if (step_event_ != nullptr) {
    return step_event_->time_of(burst_);
  }
  if (spec_->peak_profile) {
    return origin_ + peak_profile_offset(*spec_->peak_profile);
  }
  if (const std::int64_t count = std::ssize(stage_bursts_); count > 0) {
    return origin_ + burst_ / count * period_ + stage_bursts_[burst_ % count].due;
  }
  return spec_->random_arrivals ? start_ + random_offset_ : origin_ + burst_ * period_;
}

// The time that the profile's rates need to send all earlier bursts.
Nanos ArrivalProcess::peak_profile_offset(const PeakProfile& profile) const {
  const double peak_bytes = bytes_in(profile.peak_duration, profile.peak);
  const double period_bytes =
      peak_bytes + bytes_in(period_ - profile.peak_duration, profile.steady);
  const double earlier_bytes = static_cast<double>(burst_) * static_cast<double>(spec_->burst);
  const auto periods = static_cast<std::int64_t>(earlier_bytes / period_bytes);
  const double remainder = earlier_bytes - static_cast<double>(periods) * period_bytes;
  const double bits_at_peak = 8 * std::min(remainder, peak_bytes);
  const double bits_after = 8 * std::max(remainder - peak_bytes, 0.0);
  return periods * period_ + from_seconds(bits_at_peak / profile.peak.per_second +
                                          bits_after / profile.steady.per_second);
}

void ArrivalProcess::draw_random_delays() {
  if (spec_->random_arrivals) {
    random_offset_ += from_seconds(-to_seconds(period_) * std::log(1 - random_.fraction()));
  }
  if (const auto& stragglers = spec_->stragglers) {
    straggler_delay_ = random_.fraction() < stragglers->share ? stragglers->delay : 0ns;
  }
}

}  // namespace crosstalk::etl
