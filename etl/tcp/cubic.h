#pragma once

#include "core/util/clock.h"

namespace crosstalk::etl::tcp {

// CUBIC's window function (RFC 9438). Where Linux differs from the RFC, this follows Linux. Windows
// are in segments.
class Cubic {
 public:
  // Both functions return the new window.
  double grow(double window, double delivered, Nanos min_rtt, Time now);
  double reduce(double window);

  // Section 5.8: idle time does not advance the curve.
  void on_idle(Nanos idle) { epoch_ = epoch_ == kNever ? kNever : epoch_ + idle; }
  // Call it after a timeout, when the path's earlier maximum is no longer valid.
  void reset() { *this = {}; }

 private:
  void begin_epoch(double window, Time now);
  double curve(double seconds) const;

  double peak_ = 0;             // W_max.
  double reno_estimate_ = 0;    // W_est.
  double seconds_to_peak_ = 0;  // K.
  Time epoch_ = kNever;
};

}  // namespace crosstalk::etl::tcp
