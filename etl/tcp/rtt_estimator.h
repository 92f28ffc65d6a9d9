#pragma once

#include <algorithm>

#include "core/util/clock.h"

namespace crosstalk::etl::tcp {

// Estimates the round-trip time and the retransmission timeout (RFC 6298), with Linux's minimum and
// maximum timeouts.
class RttEstimator {
 public:
  static constexpr Nanos kMinTimeout = 200ms;

  void sample(Nanos measured) {
    if (known()) {
      variation_ += (std::chrono::abs(smoothed_ - measured) - variation_) / 4;
      smoothed_ += (measured - smoothed_) / 8;
    } else {
      smoothed_ = measured;
      variation_ = measured / 2;
    }
    minimum_ = std::min(minimum_, measured);
  }

  bool known() const { return minimum_ != Nanos::max(); }
  Nanos smoothed() const { return smoothed_; }
  Nanos minimum() const { return known() ? minimum_ : Nanos::zero(); }

  Nanos timeout(int backoffs) const {
    const Nanos base = known() ? smoothed_ + std::max(4 * variation_, kMinTimeout) : 1s;
    return std::min<Nanos>(base * (1 << std::min(backoffs, 10)), 120s);
  }

 private:
  Nanos smoothed_{};
  Nanos variation_{};
  Nanos minimum_ = Nanos::max();
};

}  // namespace crosstalk::etl::tcp
