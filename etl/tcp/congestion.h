#pragma once

#include <optional>

#include "core/plan/plan.h"
#include "etl/tcp/cubic.h"
#include "etl/tcp/segment.h"

// Congestion control: slow start with HyStart, and congestion avoidance by CUBIC or DCTCP. The
// Sender reports acknowledgements, losses and ECN marks here, and reads the window back.

namespace crosstalk::etl::tcp {

// What one acknowledgement says about the path.
struct AckSample {
  Position acknowledged = 0;  // SND.UNA.
  Position next = 0;          // SND.NXT.
  Position delivered = 0;     // Bytes newly acknowledged, cumulatively or by SACK.
  bool marked = false;
  std::optional<Nanos> rtt;
};

// HyStart, as in Linux. It ends slow start before the queue overflows: when a round's closely
// spaced ACKs span more than the minimum RTT, or when the RTT has risen.
class HyStart {
 public:
  void begin_round(Time now);
  bool should_exit(Nanos rtt, Nanos min_rtt, Time now);

 private:
  Time round_began_;
  Time ack_train_end_;  // The arrival of the last of this round's closely spaced ACKs.
  Nanos min_rtt_in_round_ = Nanos::max();
  int samples_ = 0;
};

// How many segments a connection may have in flight, under CUBIC or DCTCP (RFC 8257).
class CongestionWindow {
 public:
  explicit CongestionWindow(Congestion algorithm) : algorithm_(algorithm) {}

  double segments() const { return window_; }
  double threshold() const { return threshold_; }  // ssthresh.
  bool in_slow_start() const { return window_ < threshold_; }

  // Call observe() for every acknowledgement, and grow() only while the window limits the sender.
  void observe(const AckSample& ack, Nanos min_rtt, Time now);
  void grow(double delivered, Nanos min_rtt, Time now);

  // Call at most one of these two for each window of data.
  void on_loss();
  void on_mark();
  // Call it after on_loss() if the retransmission timer detected the loss.
  void on_timeout();
  // Halves the window for each RTO of idle time, as Linux does (RFC 2861).
  void on_restart(Nanos idle, Nanos timeout);

 private:
  static constexpr double kInitialWindow = 10;

  void reduce_to(double window);

  Congestion algorithm_;
  double window_ = kInitialWindow;
  double threshold_ = 1e9;
  Position round_end_ = 0;

  Cubic cubic_;
  HyStart hystart_;

  double dctcp_alpha_ = 1;  // A moving average of the share of bytes that were marked.
  Position delivered_in_round_ = 0;
  Position marked_in_round_ = 0;
};

}  // namespace crosstalk::etl::tcp
