#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "etl/shared_rate.h"

namespace crosstalk::etl {

// The lock-free state that the threads of one shuffle rank share. Thread 0 announces each burst.
// Every thread sends its part, and confirms the burst once its peers have received that part. A
// burst is complete when all threads have confirmed it, and only then is its slot reused. Each
// thread confirms bursts in order.
class BurstTracker : NonMovable {
 public:
  static constexpr std::uint32_t kMaxInFlight = 1024;

  explicit BurstTracker(std::uint32_t threads) : threads_(threads) {}

  std::size_t threads() const { return threads_.size(); }

  // Only thread 0 may call the next three functions. `measured_from` is the burst's due time, or
  // unset if the burst is not measured.
  void announce(std::optional<Time> measured_from) {
    const std::int64_t burst = announced();
    measured_from_[burst % kMaxInFlight] = measured_from;
    announced_.store(burst + 1, std::memory_order_release);
  }
  // Tells the other threads that no more bursts will be announced.
  void close() { closed_.store(true, std::memory_order_release); }
  // When the last thread confirmed the burst. Unset if some thread has not yet done so.
  std::optional<Time> confirmed_at(std::int64_t burst) const {
    Time last = Time::min();
    for (const ThreadProgress& thread : threads_) {
      if (thread.confirmed.load(std::memory_order_acquire) <= burst) {
        return std::nullopt;
      }
      last = std::max(last, thread.confirmed_at[burst % kMaxInFlight]);
    }
    return last;
  }

  // Any thread may call the remaining functions.
  SharedRate& rate() { return rate_; }
  std::int64_t announced() const { return announced_.load(std::memory_order_acquire); }
  bool closed() const { return closed_.load(std::memory_order_acquire); }
  std::optional<Time> measured_from(std::int64_t burst) const {
    return measured_from_[burst % kMaxInFlight];
  }
  // Confirms the oldest burst that this thread has not yet confirmed.
  void confirm(std::uint32_t thread_index, Time at) {
    ThreadProgress& thread = threads_[thread_index];
    const std::int64_t burst = thread.confirmed.load(std::memory_order_relaxed);
    thread.confirmed_at[burst % kMaxInFlight] = at;
    thread.confirmed.store(burst + 1, std::memory_order_release);
  }

 private:
  struct alignas(kCacheLine) ThreadProgress {
    std::atomic<std::int64_t> confirmed = 0;
    std::array<Time, kMaxInFlight> confirmed_at{};
  };

  SharedRate rate_;
  std::vector<ThreadProgress> threads_;
  std::atomic<std::int64_t> announced_ = 0;
  std::atomic<bool> closed_ = false;
  std::array<std::optional<Time>, kMaxInFlight> measured_from_{};
};

}  // namespace crosstalk::etl
