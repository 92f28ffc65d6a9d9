#pragma once

// A sender's `rate` and staging buffer apply to all of its threads together, since any one thread
// may carry all of a burst. Each thread's Throttle reserves time here before it sends, so the
// threads that have data take turns, and an idle thread leaves its share to the others.

#include <algorithm>
#include <atomic>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "core/util/units.h"

namespace crosstalk::etl {

class alignas(kCacheLine) SharedRate : NonMovable {
 public:
  // A thread is active while it holds data back. Time in which none is active earns no credit.
  void activate(Time now) {
    if (active_threads_.fetch_add(1) == 0) {
      reserve(now, 0ns);
    }
  }
  void deactivate() { active_threads_.fetch_sub(1); }

  // Reserves the next `length` of sending time, no sooner than `earliest`. Returns its start.
  Time reserve(Time earliest, Nanos length) {
    Time free_at = free_at_.load();
    while (!free_at_.compare_exchange_weak(free_at, std::max(free_at, earliest) + length)) {
    }
    return std::max(free_at, earliest);
  }

  // The bytes of begun bursts that no thread has sent yet.
  Bytes buffered() const { return buffered_.load(); }
  void add_buffered(Bytes bytes) { buffered_.fetch_add(bytes); }
  void remove_buffered(Bytes bytes) { buffered_.fetch_sub(bytes); }

 private:
  std::atomic<Time> free_at_;
  std::atomic<Bytes> buffered_ = 0;
  std::atomic<std::uint32_t> active_threads_ = 0;
};

}  // namespace crosstalk::etl
