#pragma once

#include <array>
#include <span>
#include <string_view>

#include "rdma/device.h"

// Polls a completion queue and gives each completion a time on the host's clock. Where the NIC
// timestamps completions, those timestamps are used, so that a late poll does not add to a latency.

namespace crosstalk::rdma {

// Whether the NIC timestamps completions with a clock that the host can also read.
bool supports_timestamps(ibv_context& context);

// A completion queue, with the NIC's timestamps if the port uses them.
class CompletionQueue {
 public:
  static constexpr std::size_t kBatch = 32;

  CompletionQueue(const Device& device, std::size_t entries, ibv_comp_channel* channel = nullptr);

  ibv_cq& queue() const { return *queue_; }

  // Polls one batch, calls `handle(completion, time)` for each entry, and returns whether there
  // were any.
  bool poll(auto handle) {
    return timestamped_ != nullptr ? poll_timestamped(handle) : poll_plain(handle);
  }

  // The two variants are public so that a hot loop can choose between them at compile time.
  bool poll_plain(auto handle) {
    const int ready = ibv_poll_cq(queue_.get(), kBatch, batch_.data());
    if (ready < 0) {
      device_.fail_to("poll for completions", EIO);
    }
    if (ready > 0) {
      const Time now = Clock::now();  // The clock is read once for the whole batch.
      for (const ibv_wc& completion : std::span{batch_}.first(ready)) {
        handle(completion, now);
      }
    }
    return ready > 0;
  }

  bool poll_timestamped(auto handle) {
    const std::size_t ready = read_timestamped_batch();
    for (std::size_t index = 0; index < ready; ++index) {
      handle(batch_[index], times_[index]);
    }
    return ready > 0;
  }

 private:
  std::size_t read_timestamped_batch();

  const Device& device_;
  Owned<ibv_cq, ibv_destroy_cq> queue_;
  ibv_cq_ex* timestamped_ =
      nullptr;  // The extended view of `queue_`, or null without NIC timestamps.
  std::array<ibv_wc, kBatch> batch_{};
  std::array<Time, kBatch> times_{};
};

// Throws an Error that gives the likely cause of a failed completion.
[[noreturn]] void fail_on_completion(const ibv_wc& completion, const Device& device,
                                     std::string_view peer);

}  // namespace crosstalk::rdma
