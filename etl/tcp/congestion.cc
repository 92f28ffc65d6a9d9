#include "etl/tcp/congestion.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl::tcp {
namespace {

// The constants are Linux's, from tcp_cubic.c and tcp_dctcp.c.
constexpr double kHyStartMinWindow = 16;
constexpr Nanos kAckTrainGap = 2ms;
constexpr Nanos kAckTrainSlack = 1ms;
constexpr int kMinSamples = 8;
constexpr Nanos kMinRttIncrease = 4ms;
constexpr Nanos kMaxRttIncrease = 16ms;
constexpr double kDctcpGain = 1.0 / 16;

}  // namespace

void HyStart::begin_round(Time now) {
  round_began_ = now;
  ack_train_end_ = now;
  min_rtt_in_round_ = Nanos::max();
  samples_ = 0;
}

bool HyStart::should_exit(Nanos rtt, Nanos min_rtt, Time now) {
  if (now - ack_train_end_ <= kAckTrainGap) {
    ack_train_end_ = now;
  }
  min_rtt_in_round_ = std::min(min_rtt_in_round_, rtt);
  const Nanos increase = std::clamp(min_rtt / 8, kMinRttIncrease, kMaxRttIncrease);
  return ack_train_end_ - round_began_ > min_rtt + kAckTrainSlack ||
         (++samples_ > kMinSamples && min_rtt_in_round_ > min_rtt + increase);
}

void CongestionWindow::observe(const AckSample& ack, Nanos min_rtt, Time now) {
  delivered_in_round_ += ack.delivered;
  marked_in_round_ += ack.marked ? ack.delivered : 0;
  if (ack.acknowledged > round_end_ && delivered_in_round_ > 0) {
    const double share =
        static_cast<double>(marked_in_round_) / static_cast<double>(delivered_in_round_);
    dctcp_alpha_ += kDctcpGain * (share - dctcp_alpha_);
    delivered_in_round_ = 0;
    marked_in_round_ = 0;
    round_end_ = ack.next;
    hystart_.begin_round(now);
  }
  if (algorithm_ == Congestion::cubic && in_slow_start() && window_ >= kHyStartMinWindow &&
      ack.rtt && hystart_.should_exit(*ack.rtt, min_rtt, now)) {
    threshold_ = window_;
  }
}

void CongestionWindow::grow(double delivered, Nanos min_rtt, Time now) {
  if (in_slow_start()) {
    window_ = std::min(window_ + delivered, threshold_);
  } else if (algorithm_ == Congestion::cubic) {
    window_ = cubic_.grow(window_, delivered, min_rtt, now);
  } else {
    window_ += delivered / window_;
  }
}

void CongestionWindow::on_loss() {
  reduce_to(algorithm_ == Congestion::cubic ? cubic_.reduce(window_) : window_ / 2);
}

void CongestionWindow::on_mark() {
  reduce_to(algorithm_ == Congestion::cubic ? cubic_.reduce(window_)
                                            : window_ * (1 - dctcp_alpha_ / 2));
}

void CongestionWindow::reduce_to(double window) {
  threshold_ = std::max(window, 2.0);
  window_ = threshold_;
}

void CongestionWindow::on_timeout() {
  window_ = 1;
  cubic_.reset();
}

void CongestionWindow::on_restart(Nanos idle, Nanos timeout) {
  cubic_.on_idle(idle);
  if (idle > timeout && window_ > kInitialWindow) {
    threshold_ = std::max(threshold_, 0.75 * window_);
    window_ = std::max(kInitialWindow, window_ / std::exp2(static_cast<double>(idle / timeout)));
  }
}

}  // namespace crosstalk::etl::tcp
