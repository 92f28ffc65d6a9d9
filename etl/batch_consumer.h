#pragma once

#include <algorithm>

#include "core/runtime/workload.h"

namespace crosstalk::etl {

// Trainers that use one batch in each period, and wait if it has not come. The first has a period
// to come in.
class BatchConsumer {
 public:
  BatchConsumer(Nanos period, const Window& window)
      : period_(period), window_(window), needed_at_(window.start + period) {}

  // Gives when the batch is taken up, which frees its place for the next read.
  Time feed(Time arrived) {
    starved_ = starved_until(arrived);
    const Time taken = std::max(arrived, needed_at_);
    needed_at_ = taken + period_;
    return taken;
  }

  // Within the measured time, if nothing more comes before `now`.
  Nanos starved_until(Time now) const {
    const Time from = std::max(needed_at_, window_.begin);
    return starved_ + std::max(std::min(now, window_.end) - from, Nanos::zero());
  }

 private:
  Nanos period_;
  Window window_;
  Time needed_at_;
  Nanos starved_{};
};

}  // namespace crosstalk::etl
