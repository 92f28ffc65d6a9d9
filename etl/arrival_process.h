#pragma once

#include "core/model/stages.h"
#include "core/runtime/workload.h"
#include "core/util/random.h"

namespace crosstalk::etl {

// Computes when each of one sender's bursts is due: periodically, at random, by a peak profile, in
// stages, or at a training step's events. The times do not depend on how long earlier bursts took
// (an open loop). Unless the bursts follow step events, the same seed gives the same times. The
// shuffle's spec must set `every`.
class ArrivalProcess {
 public:
  explicit ArrivalProcess(const Assignment& assignment);

  // No burst is due until this is called. It allocates nothing.
  void start(const Window& window);

  // When the next burst is due, or kNever while its step event has not happened. It never
  // decreases.
  Time due() const;
  void advance();
  bool awaits_step_events() const { return step_event_ != nullptr; }

 private:
  // The next burst's time, before any straggler delay.
  Time nominal_time() const;
  Nanos peak_profile_offset(const PeakProfile& profile) const;
  void draw_random_delays();

  const ShuffleSpec* spec_;
  Nanos period_;
  const StepEvent* step_event_ = nullptr;
  Random random_;
  std::uint64_t shared_seed_;  // The same on all senders.
  std::vector<StageBurst> stage_bursts_;
  Time start_ = kNever;
  // The start of a period, chosen so that another begins with the measured window.
  Time origin_;

  // The number of the next burst, counted from zero.
  std::int64_t burst_ = 0;
  Nanos random_offset_{};
  Nanos straggler_delay_{};
  Time last_due_ = Time::min();
};

}  // namespace crosstalk::etl
