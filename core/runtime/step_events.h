#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/util/clock.h"

namespace crosstalk {

// The times at which something happened, from one thread to others on its host.
class StepEvent {
 public:
  void give(Time at) {
    const std::int64_t number = count_.load(std::memory_order_relaxed);
    times_[number % kKept].store(at, std::memory_order_relaxed);
    count_.store(number + 1, std::memory_order_release);
  }

  // kNever until it is given. A reader that is far behind gets a later one's time.
  Time time_of(std::int64_t number) const {
    return number < count_.load(std::memory_order_acquire)
               ? times_[number % kKept].load(std::memory_order_relaxed)
               : kNever;
  }

 private:
  static constexpr std::size_t kKept = 1024;

  std::array<std::atomic<Time>, kKept> times_{};
  std::atomic<std::int64_t> count_ = 0;
};

// One of each in every training step.
struct StepEvents {
  StepEvent compute;
  StepEvent exchange;
};

}  // namespace crosstalk
