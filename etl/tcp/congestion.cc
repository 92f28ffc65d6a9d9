#include "etl/tcp/congestion.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl::tcp {
namespace {

// Linux's.
constexpr double kMinWatchedWindow = 16;
constexpr Nanos kTrainGap = 2ms;
constexpr Nanos kTrainSlack = 1ms;
constexpr int kMinSamples = 8;
constexpr Nanos kMinRise = 4ms;
constexpr Nanos kLargestRise = 16ms;
constexpr double kMarkedShareGain = 1.0 / 16;

}  // namespace

void SlowStartWatch::begin_round(Time now) {
  round_began_ = now;
  train_end_ = now;
  min_in_round_ = Nanos::max();
  samples_ = 0;
}

bool SlowStartWatch::path_is_full(Nanos round_trip, Nanos min_round_trip, Time now) {
  if (now - train_end_ <= kTrainGap) {
    train_end_ = now;
  }
  min_in_round_ = std::min(min_in_round_, round_trip);
  const Nanos rise = std::clamp(min_round_trip / 8, kMinRise, kLargestRise);
  return train_end_ - round_began_ > min_round_trip + kTrainSlack ||
         (++samples_ > kMinSamples && min_in_round_ > min_round_trip + rise);
}

void CongestionWindow::observe(const Feedback& feedback, Nanos min_round_trip, Time now) {
  delivered_in_round_ += feedback.delivered;
  marked_in_round_ += feedback.marked ? feedback.delivered : 0;
  if (feedback.acknowledged > round_end_ && delivered_in_round_ > 0) {
    const double share =
        static_cast<double>(marked_in_round_) / static_cast<double>(delivered_in_round_);
    marked_share_ += kMarkedShareGain * (share - marked_share_);
    delivered_in_round_ = 0;
    marked_in_round_ = 0;
    round_end_ = feedback.next;
    slow_start_.begin_round(now);
  }
  if (algorithm_ == Congestion::cubic && in_slow_start() && window_ >= kMinWatchedWindow &&
      feedback.round_trip && slow_start_.path_is_full(*feedback.round_trip, min_round_trip, now)) {
    threshold_ = window_;
  }
}

void CongestionWindow::grow(double delivered, Nanos min_round_trip, Time now) {
  if (in_slow_start()) {
    window_ = std::min(window_ + delivered, threshold_);
  } else if (algorithm_ == Congestion::cubic) {
    window_ = cubic_.grow(window_, delivered, min_round_trip, now);
  } else {
    window_ += delivered / window_;
  }
}

void CongestionWindow::on_loss() {
  reduce_to(algorithm_ == Congestion::cubic ? cubic_.reduce(window_) : window_ / 2);
}

void CongestionWindow::on_mark() {
  reduce_to(algorithm_ == Congestion::cubic ? cubic_.reduce(window_)
                                            : window_ * (1 - marked_share_ / 2));
}

void CongestionWindow::reduce_to(double window) {
  threshold_ = std::max(window, 2.0);
  window_ = threshold_;
}

void CongestionWindow::on_timeout() {
  window_ = 1;
  cubic_.forget();
}

void CongestionWindow::on_restart(Nanos idle, Nanos timeout) {
  cubic_.on_idle(idle);
  if (idle > timeout && window_ > kInitialWindow) {
    threshold_ = std::max(threshold_, 0.75 * window_);
    window_ = std::max(kInitialWindow, window_ / std::exp2(static_cast<double>(idle / timeout)));
  }
}

}  // namespace crosstalk::etl::tcp
