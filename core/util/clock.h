#pragma once

#include <chrono>
#include <functional>

// The time types that all of crosstalk uses. Times come from the host's monotonic clock.

namespace crosstalk {

using namespace std::chrono_literals;

using Nanos = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

// Lets code read the time again after slow I/O, while tests can supply a simulated clock.
using ClockReader = std::function<Time()>;

inline constexpr Time kNever = Time::max();

constexpr double to_seconds(Nanos span) { return std::chrono::duration<double>(span).count(); }

constexpr Nanos from_seconds(double seconds) {
  return std::chrono::round<Nanos>(std::chrono::duration<double>(seconds));
}

}  // namespace crosstalk
