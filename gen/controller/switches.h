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
  counters::Sampled finish();

 private:
  const Plan& plan_;
  std::deque<counters::Sampler> samplers_;
};

}  // namespace crosstalk::controller
