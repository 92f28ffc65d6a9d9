#pragma once

#include "core/clock.h"

namespace crosstalk::etl::tcp {

// RFC 9438. Windows are in segments.
class Cubic {
 public:
  double window() const { return window_; }
  double threshold() const { return threshold_; }
  bool in_slow_start() const { return window_ < threshold_; }

  void on_delivered(double segments, Nanos round_trip, Time now);
  void on_loss();
  // Follows on_loss when the loss was found by the retransmission timer.
  void on_timeout() { window_ = 1; }
  // Halves the window for each timeout's worth of silence, as Linux does (RFC 2861).
  void on_restart(Nanos idle, Nanos timeout);

 private:
  static constexpr double kInitialWindow = 10;

  void begin_epoch(Time now);
  double curve(double seconds) const;

  double window_ = kInitialWindow;
  double threshold_ = 1e9;
  double peak_ = 0;             // W_max.
  double before_loss_ = 0;      // cwnd_prior.
  double reno_estimate_ = 0;    // W_est.
  double seconds_to_peak_ = 0;  // K.
  Time epoch_ = kNever;
};

}  // namespace crosstalk::etl::tcp
