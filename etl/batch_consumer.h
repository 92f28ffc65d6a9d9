#pragma once

#include <algorithm>

#include "core/runtime/workload.h"

namespace crosstalk::etl {

// Models trainers that consume one batch (one burst) in each period, and measures how long they
// starve because a batch is late. The first batch is needed one period after the load starts.
class BatchConsumer {
 public:
  BatchConsumer(Nanos period, const Window& window)
      : period_(period), window_(window), needed_at_(window.start + period) {}

  // Returns when the trainers consume this batch. The read of another batch may start then.
  Time consume(Time arrived) {
    starved_ = starvation_until(arrived);
    const Time consumed_at = std::max(arrived, needed_at_);
    needed_at_ = consumed_at + period_;
    return consumed_at;
  }

  // The total starvation within the measured window, assuming that no batch arrives before `now`.
  Nanos starvation_until(Time now) const {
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
