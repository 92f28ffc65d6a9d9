#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/util/clock.h"

// Lets a training step publish when it computes and when it exchanges, so that a shuffle on the
// same host can time its bursts to match.

namespace crosstalk {

// The times of a repeating event. One thread writes them, and any thread may read without a lock.
class StepEvent {
 public:
  void publish(Time at) {
    const std::int64_t number = count_.load(std::memory_order_relaxed);
    times_[number % kHistory].store(at, std::memory_order_relaxed);
    count_.store(number + 1, std::memory_order_release);
  }

  // Returns kNever if that occurrence has not been published yet. A reader that is more than
  // kHistory occurrences behind gets the time of a later one.
  Time time_of(std::int64_t number) const {
    return number < count_.load(std::memory_order_acquire)
               ? times_[number % kHistory].load(std::memory_order_relaxed)
               : kNever;
  }

 private:
  static constexpr std::size_t kHistory = 1024;

  std::array<std::atomic<Time>, kHistory> times_{};
  std::atomic<std::int64_t> count_ = 0;
};

// Each event occurs once in every training step.
struct StepEvents {
  StepEvent compute;
  StepEvent exchange;
};

}  // namespace crosstalk
