#include "rdma/resolution.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>

namespace crosstalk::rdma {
namespace {

constexpr std::size_t kMaxResolvingThreads = 256;
constexpr Nanos kResolutionRetryDelay = 20ms;

bool may_resolve_later(int result) { return result == ETIMEDOUT || result == EHOSTUNREACH; }

}  // namespace

std::vector<int> resolve_all(std::size_t count, Time deadline,
                             const std::function<int(std::size_t)>& attempt) {
  std::vector<int> results(count);
  std::size_t first_slow = 0;
  for (; first_slow < count; ++first_slow) {
    results[first_slow] = attempt(first_slow);
    if (may_resolve_later(results[first_slow])) {
      break;
    }
  }
  std::atomic<std::size_t> next = first_slow;
  std::vector<std::jthread> threads(std::min(count - first_slow, kMaxResolvingThreads));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t index = next++; index < count; index = next++) {
        results[index] = attempt(index);
        while (may_resolve_later(results[index]) && Clock::now() < deadline) {
          std::this_thread::sleep_for(kResolutionRetryDelay);
          results[index] = attempt(index);
        }
      }
    });
  }
  threads.clear();
  return results;
}

}  // namespace crosstalk::rdma
