#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <thread>

#include "core/util/clock.h"
#include "core/util/owned.h"

namespace crosstalk::rdma {

// Returns whether the NIC has a clock that the host can read.
bool has_readable_clock(ibv_context& context);

// Converts a NIC's clock ticks to host time. The two clocks drift apart by up to 100 ns in a
// millisecond, so they are compared every millisecond. Reading the NIC's clock takes microseconds,
// so a thread of this object does it, and no poll thread.
class NicClock : NonMovable {
 public:
  // The thread inherits the caller's CPU affinity.
  explicit NicClock(ibv_context& context);

  // `now` must be near the time of `ticks`, because the counter wraps.
  Time time_of(std::uint64_t ticks, Time now) const;
  bool has_failed() const { return failed_; }

 private:
  std::uint64_t host_ticks(Time at) const;
  void compare_clocks();

  ibv_context& context_;
  double nanos_per_tick_ = 0;
  std::uint64_t mask_ = 0;
  Time origin_ = Clock::now();
  std::atomic<std::uint64_t> offset_ = 0;  // The NIC's ticks minus host_ticks().
  std::atomic<bool> failed_ = false;
  std::jthread thread_;  // It is declared last, so that it is joined first.
};

}  // namespace crosstalk::rdma
