#pragma once

#include <atomic>
#include <optional>

#include "collectives/executor.h"

namespace crosstalk::collectives {

// All that the threads of one rank share. Each has channels of its own. The first begins every
// exchange, and ends it when all have finished theirs, as a GPU's kernel would.
class ThreadBarrier : NonMovable {
 public:
  explicit ThreadBarrier(std::uint32_t threads) : helpers_(threads - 1) {}

  bool has_helpers() const { return helpers_ > 0; }

  // The first thread's.
  void begin(const ExchangeCommand& command) {
    command_ = command;
    begun_.store(command.number + 1, std::memory_order_release);
  }
  bool helpers_finished() const {
    return parts_finished_.load(std::memory_order_acquire) ==
           helpers_ * begun_.load(std::memory_order_relaxed);
  }
  void dismiss() { dismissed_ = true; }

  // The others'.
  std::optional<ExchangeCommand> command_for(std::int64_t number) const {
    return begun_.load(std::memory_order_acquire) > number ? std::optional(command_) : std::nullopt;
  }
  void finish_part() { parts_finished_.fetch_add(1, std::memory_order_release); }
  bool dismissed() const { return dismissed_; }

 private:
  std::int64_t helpers_;
  ExchangeCommand command_;
  std::atomic<std::int64_t> begun_ = 0;
  std::atomic<bool> dismissed_ = false;
  alignas(kCacheLine) std::atomic<std::int64_t> parts_finished_ = 0;
};

}  // namespace crosstalk::collectives
