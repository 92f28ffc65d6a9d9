#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace crosstalk::test {

// Calls `simulate` on every core for the seeds from 1 to `count`, and passes each seed and its
// result to `tally`, one at a time and in no fixed order.
void for_each_seed(std::uint64_t count, const auto& simulate, const auto& tally) {
  std::atomic<std::uint64_t> next = 1;
  std::mutex tallying;
  std::vector<std::future<void>> workers(std::thread::hardware_concurrency());
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::uint64_t seed = next++; seed <= count; seed = next++) {
        const auto result = simulate(seed);
        const std::scoped_lock lock(tallying);
        tally(seed, result);
      }
    });
  }
  for (std::future<void>& worker : workers) {
    worker.get();
  }
}

}  // namespace crosstalk::test
