#include "etl/tcp/cubic.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl::tcp {
namespace {

constexpr double kC = 0.4;
constexpr double kBeta = 0.7;
constexpr double kRenoAlpha = 3 * (1 - kBeta) / (1 + kBeta);

}  // namespace

void Cubic::on_delivered(double segments, Nanos round_trip, Time now) {
  if (in_slow_start()) {
    window_ = std::min(window_ + segments, threshold_);
    return;
  }
  if (epoch_ == kNever) {
    begin_epoch(now);
  }
  // Section 4.3: never slower than Reno.
  reno_estimate_ += (reno_estimate_ < before_loss_ ? kRenoAlpha : 1) * segments / window_;
  const double elapsed = to_seconds(now - epoch_);
  if (curve(elapsed) < reno_estimate_) {
    window_ = std::max(window_, reno_estimate_);
    return;
  }
  // Sections 4.4 and 4.5.
  const double target = std::clamp(curve(elapsed + to_seconds(round_trip)), window_, 1.5 * window_);
  window_ += (target - window_) * std::min(segments / window_, 1.0);
}

void Cubic::on_loss() {
  // Section 4.7: a flow whose peak is falling gives way sooner.
  peak_ = window_ < peak_ ? window_ * (1 + kBeta) / 2 : window_;
  before_loss_ = window_;
  threshold_ = std::max(window_ * kBeta, 2.0);
  window_ = threshold_;
  epoch_ = kNever;
}

void Cubic::on_restart(Nanos idle, Nanos timeout) {
  if (epoch_ != kNever) {
    epoch_ += idle;  // Section 5.8: the curve stands still while the sender does.
  }
  if (idle > timeout && window_ > kInitialWindow) {
    threshold_ = std::max(threshold_, 0.75 * window_);
    window_ = std::max(kInitialWindow, window_ / std::exp2(static_cast<double>(idle / timeout)));
  }
}

void Cubic::begin_epoch(Time now) {
  epoch_ = now;
  reno_estimate_ = window_;
  peak_ = std::max(peak_, window_);
  seconds_to_peak_ = std::cbrt((peak_ - window_) / kC);
}

double Cubic::curve(double seconds) const {
  const double from_peak = seconds - seconds_to_peak_;
  return kC * from_peak * from_peak * from_peak + peak_;
}

}  // namespace crosstalk::etl::tcp
