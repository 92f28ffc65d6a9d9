#pragma once

#include <span>

#include "rdma/device.h"

namespace crosstalk::rdma {

// Whether the NIC stamps completions by a clock that the host can also read.
bool can_stamp(ibv_context& context);

// Turns a NIC's ticks into the host's time. The two clocks drift apart by up to 100 ns in each
// millisecond, so they are read together that often.
class NicClock {
 public:
  explicit NicClock(ibv_context& context);

  void compare_if_due(Time now);
  // For a stamp of the recent past or future.
  Time time_of(std::uint64_t ticks) const;

 private:
  ibv_context& context_;
  double nanos_per_tick_ = 0;
  std::uint64_t mask_ = 0;
  Time compared_at_ = Time::min();
  std::uint64_t ticks_then_ = 0;
};

// A completion queue, with the NIC's timestamps if the port uses them.
class Completions {
 public:
  static constexpr std::size_t kBatch = 32;

  Completions(const Device& device, std::size_t entries, ibv_comp_channel* channel = nullptr);

  ibv_cq& queue() const { return *queue_; }

  // Calls `handle` with each of a batch and its time, and says whether there were any.
  bool poll(auto handle) { return stamped_ != nullptr ? poll_stamped(handle) : poll_plain(handle); }

  // For a loop that has made that choice once.
  bool poll_plain(auto handle) {
    const int ready = ibv_poll_cq(queue_.get(), kBatch, batch_.data());
    if (ready < 0) {
      device_.fail_to("poll for completions", EIO);
    }
    if (ready > 0) {
      const Time now = Clock::now();  // One reading per batch.
      for (const ibv_wc& completion : std::span{batch_}.first(ready)) {
        handle(completion, now);
      }
    }
    return ready > 0;
  }

  bool poll_stamped(auto handle) {
    const std::size_t ready = take_stamped();
    for (std::size_t index = 0; index < ready; ++index) {
      handle(batch_[index], times_[index]);
    }
    return ready > 0;
  }

 private:
  std::size_t take_stamped();

  const Device& device_;
  Owned<ibv_cq, ibv_destroy_cq> queue_;
  ibv_cq_ex* stamped_ = nullptr;  // The same queue.
  std::optional<NicClock> clock_;
  std::array<ibv_wc, kBatch> batch_{};
  std::array<Time, kBatch> times_{};
};

// Throws with the likely cause of a completion that failed.
[[noreturn]] void fail_on(const ibv_wc& completion, const Device& device, std::string_view peer);

}  // namespace crosstalk::rdma
