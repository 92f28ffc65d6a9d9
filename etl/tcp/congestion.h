#pragma once

#include <optional>

#include "core/plan/plan.h"
#include "etl/tcp/cubic.h"
#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// What one acknowledgement tells of the path.
struct Feedback {
  Position acknowledged = 0;
  Position next = 0;
  Position delivered = 0;
  bool marked = false;
  std::optional<Nanos> round_trip;
};

// Linux's HyStart: ends slow start when the path is full, before the queue overflows.
class SlowStartWatch {
 public:
  void begin_round(Time now);
  bool path_is_full(Nanos round_trip, Nanos min_round_trip, Time now);

 private:
  Time round_began_;
  Time train_end_;  // The last of the round's closely spaced acknowledgements.
  Nanos min_in_round_ = Nanos::max();
  int samples_ = 0;
};

// How many segments a connection may have in flight, under CUBIC or DCTCP (RFC 8257).
class CongestionWindow {
 public:
  explicit CongestionWindow(Congestion algorithm) : algorithm_(algorithm) {}

  double segments() const { return window_; }
  double threshold() const { return threshold_; }
  bool in_slow_start() const { return window_ < threshold_; }

  // For every acknowledgement; `grow` only for those that find the window in use.
  void observe(const Feedback& feedback, Nanos min_round_trip, Time now);
  void grow(double delivered, Nanos min_round_trip, Time now);

  // One of these at most for each window of data.
  void on_loss();
  void on_mark();
  // Follows on_loss when the loss was found by the retransmission timer.
  void on_timeout();
  // Halves the window for each timeout's worth of silence, as Linux does (RFC 2861).
  void on_restart(Nanos idle, Nanos timeout);

 private:
  static constexpr double kInitialWindow = 10;

  void reduce_to(double window);

  Congestion algorithm_;
  double window_ = kInitialWindow;
  double threshold_ = 1e9;
  Position round_end_ = 0;

  Cubic cubic_;
  SlowStartWatch slow_start_;

  double marked_share_ = 1;  // DCTCP's alpha.
  Position delivered_in_round_ = 0;
  Position marked_in_round_ = 0;
};

}  // namespace crosstalk::etl::tcp
