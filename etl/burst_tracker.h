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

// All that the threads of one rank of a shuffle share. The first announces bursts, and each
// confirms its own blocks of them, in order. A burst's slot is reused only once all have confirmed
// it.
class BurstTracker : NonMovable {
 public:
  static constexpr std::uint32_t kMaxInFlight = 1024;

  explicit BurstTracker(std::uint32_t threads) : threads_(threads) {}

  std::size_t threads() const { return threads_.size(); }

  // The first thread's.
  void announce(std::optional<Time> counted_from) {
    const std::int64_t burst = announced();
    counted_from_[burst % kMaxInFlight] = counted_from;
    announced_.store(burst + 1, std::memory_order_release);
  }
  void close() { closed_.store(true, std::memory_order_release); }
  // When the last of its blocks was confirmed, if all were.
  std::optional<Time> confirmed_at(std::int64_t burst) const {
    Time last = Time::min();
    for (const Thread& thread : threads_) {
      if (thread.confirmed.load(std::memory_order_acquire) <= burst) {
        return std::nullopt;
      }
      last = std::max(last, thread.confirmed_at[burst % kMaxInFlight]);
    }
    return last;
  }

  // Any thread's.
  SharedRate& rate() { return rate_; }
  std::int64_t announced() const { return announced_.load(std::memory_order_acquire); }
  bool closed() const { return closed_.load(std::memory_order_acquire); }
  std::optional<Time> counted_from(std::int64_t burst) const {
    return counted_from_[burst % kMaxInFlight];
  }
  void confirm(std::uint32_t number, Time at) {
    Thread& thread = threads_[number];
    const std::int64_t burst = thread.confirmed.load(std::memory_order_relaxed);
    thread.confirmed_at[burst % kMaxInFlight] = at;
    thread.confirmed.store(burst + 1, std::memory_order_release);
  }

 private:
  struct alignas(kCacheLine) Thread {
    std::atomic<std::int64_t> confirmed = 0;
    std::array<Time, kMaxInFlight> confirmed_at{};
  };

  SharedRate rate_;
  std::vector<Thread> threads_;
  std::atomic<std::int64_t> announced_ = 0;
  std::atomic<bool> closed_ = false;
  std::array<std::optional<Time>, kMaxInFlight> counted_from_{};
};

}  // namespace crosstalk::etl
