#pragma once

#include "core/util/clock.h"

namespace crosstalk::etl::tcp {

// RFC 9438, and Linux where the two differ. Windows are in segments.
class Cubic {
 public:
  // Each gives the new window.
  double grow(double window, double delivered, Nanos min_round_trip, Time now);
  double reduce(double window);

  // Section 5.8: the curve stands still while the sender does.
  void on_idle(Nanos idle) { epoch_ = epoch_ == kNever ? kNever : epoch_ + idle; }
  // After a timeout, what was learned of the path no longer holds.
  void forget() { *this = {}; }

 private:
  void begin_epoch(double window, Time now);
  double curve(double seconds) const;

  double peak_ = 0;             // W_max.
  double reno_estimate_ = 0;    // W_est.
  double seconds_to_peak_ = 0;  // K.
  Time epoch_ = kNever;
};

}  // namespace crosstalk::etl::tcp
