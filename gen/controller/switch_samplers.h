#pragma once

#include <deque>

#include "gen/counters/sampler.h"

namespace crosstalk::controller {

// Samples a plan's switches, each on a thread of its own, so that a slow one delays no other. The
// calls mirror Sampler's.
class Switches {
 public:
  // `plan` must outlive this.
  explicit Switches(const Plan& plan);

  void start(Time origin);
  void check() const;
  // The load has drained. Slow switches are read on until their next update.
  void end_load();
  // The run has broken. Each switch is read once more.
  void wind_up();
  // Ends all sampling at once, even while a request hangs. finish() then gives what was read.
  void abandon();
  // After one of those three: whether finish() would return without waiting.
  bool have_ended() const;
  Sampled finish();

 private:
  const Plan& plan_;
  std::deque<counters::Sampler> samplers_;
};

}  // namespace crosstalk::controller
