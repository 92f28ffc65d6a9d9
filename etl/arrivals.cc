#include "etl/arrivals.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl {

Arrivals::Arrivals(const Assignment& assignment, const Window& window)
    : spec_(&std::get<ShuffleSpec>(assignment.workload.spec)),
      every_(spec_->every.value_or(1ns)),
      random_(derive_seed(assignment.seed, assignment.rank, 1)),
      start_(window.start),
      origin_(window.start + (window.begin - window.start) % every_) {
  if (const std::optional<Aim> aim = spec_->aim; aim && assignment.step_events) {
    step_event_ =
        aim->at_compute ? &assignment.step_events->compute : &assignment.step_events->exchange;
  }
  if (spec_->peak_profile) {
    // The warm-up has the end of the stage before.
    origin_ -= every_;
    while (on_time() < start_) {
      ++number_;
    }
  }
  draw();
}

Time Arrivals::due() const {
  const Time time = on_time();
  return time == kNever ? kNever : std::max(time + delay_, last_due_);
}

void Arrivals::advance() {
  last_due_ = due();
  ++number_;
  draw();
}

Time Arrivals::on_time() const {
  if (step_event_ != nullptr) {
    return step_event_->time_of(number_);
  }
  if (spec_->peak_profile) {
    return origin_ + peak_profile_offset(*spec_->peak_profile);
  }
  return spec_->random_arrivals ? start_ + drawn_offset_ : origin_ + number_ * every_;
}

// When the rates will have called for all the bursts before this one.
Nanos Arrivals::peak_profile_offset(const PeakProfile& profile) const {
  const double in_peak = bytes_in(profile.peak_duration, profile.peak);
  const double in_stage = in_peak + bytes_in(every_ - profile.peak_duration, profile.steady);
  const double before = static_cast<double>(number_) * static_cast<double>(spec_->burst);
  const auto stage = static_cast<std::int64_t>(before / in_stage);
  const double rest = before - static_cast<double>(stage) * in_stage;
  const double bits_at_peak = 8 * std::min(rest, in_peak);
  const double bits_after = 8 * std::max(rest - in_peak, 0.0);
  return stage * every_ + from_seconds(bits_at_peak / profile.peak.per_second +
                                       bits_after / profile.steady.per_second);
}

void Arrivals::draw() {
  if (spec_->random_arrivals) {
    drawn_offset_ += from_seconds(-to_seconds(every_) * std::log(1 - random_.fraction()));
  }
  if (const auto& stragglers = spec_->stragglers) {
    delay_ = random_.fraction() < stragglers->share ? stragglers->delay : 0ns;
  }
}

}  // namespace crosstalk::etl
