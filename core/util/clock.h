#pragma once

#include <chrono>
#include <functional>

namespace crosstalk {

using namespace std::chrono_literals;

using Nanos = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

// For code that must read the time again after slow I/O, and that simulations also drive.
using ClockReader = std::function<Time()>;

inline constexpr Time kNever = Time::max();

constexpr double to_seconds(Nanos span) { return std::chrono::duration<double>(span).count(); }

constexpr Nanos from_seconds(double seconds) {
  return std::chrono::round<Nanos>(std::chrono::duration<double>(seconds));
}

}  // namespace crosstalk
