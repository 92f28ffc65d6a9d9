#include "etl/tcp/cubic.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl::tcp {
namespace {

constexpr double kC = 0.4;
constexpr double kBeta = 0.7;
constexpr double kRenoAlpha = 3 * (1 - kBeta) / (1 + kBeta);

}  // namespace

double Cubic::grow(double window, double delivered, Nanos min_rtt, Time now) {
  if (epoch_ == kNever) {
    begin_epoch(window, now);
  }
  // RFC 9438, section 4.3: the window never grows more slowly than Reno's.
  reno_estimate_ += kRenoAlpha * delivered / window;
  // Sections 4.4 and 4.5: the concave and convex regions.
  const double wanted = std::max(curve(to_seconds(now - epoch_ + min_rtt)), reno_estimate_);
  const double target = std::clamp(wanted, window, 1.5 * window);
  return window + (target - window) * std::min(delivered / window, 1.0);
}

double Cubic::reduce(double window) {
  // Section 4.7, fast convergence: a flow whose maximum is falling releases bandwidth sooner.
  peak_ = window < peak_ ? window * (1 + kBeta) / 2 : window;
  epoch_ = kNever;
  return window * kBeta;
}

void Cubic::begin_epoch(double window, Time now) {
  epoch_ = now;
  reno_estimate_ = window;
  peak_ = std::max(peak_, window);
  seconds_to_peak_ = std::cbrt((peak_ - window) / kC);
}

double Cubic::curve(double seconds) const {
  const double from_peak = seconds - seconds_to_peak_;
  return kC * from_peak * from_peak * from_peak + peak_;
}

}  // namespace crosstalk::etl::tcp
