#pragma once

#include "core/runtime/workload.h"
#include "core/util/random.h"

namespace crosstalk::etl {

// When one sender's bursts fall due, whatever becomes of them. Unless it follows a training step's
// cues, one seed gives one schedule. It needs a spec with `every`.
class Arrivals {
 public:
  Arrivals(const Assignment& assignment, const Window& window);

  // kNever while a cue is awaited. It never goes back.
  Time due() const;
  void advance();
  bool awaits_step_events() const { return step_event_ != nullptr; }

 private:
  Time on_time() const;
  Nanos peak_profile_offset(const PeakProfile& profile) const;
  void draw();

  const ShuffleSpec* spec_;
  Nanos every_;
  const StepEvent* step_event_ = nullptr;
  Random random_;
  Time start_;
  Time origin_;  // A period begins here, and so as the window opens.

  std::int64_t number_ = 0;
  Nanos drawn_offset_{};
  Nanos delay_{};
  Time last_due_ = Time::min();
};

}  // namespace crosstalk::etl
