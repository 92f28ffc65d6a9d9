#pragma once

#include <atomic>
#include <optional>

#include "collectives/executor.h"

// The only state that the threads of one rank share. Each thread runs its own channels. The main
// thread begins every exchange, and ends it when all helper threads have finished, as a GPU kernel
// ends when all its blocks have. No call blocks or takes a lock.

namespace crosstalk::collectives {

class ThreadBarrier : NonMovable {
 public:
  explicit ThreadBarrier(std::uint32_t threads) : helpers_(threads - 1) {}

  bool has_helpers() const { return helpers_ > 0; }

  // The main thread calls these.
  void begin(const ExchangeCommand& command) {
    command_ = command;
    exchanges_begun_.store(command.number + 1, std::memory_order_release);
  }
  bool helpers_finished() const {
    return finish_reports_.load(std::memory_order_acquire) ==
           helpers_ * exchanges_begun_.load(std::memory_order_relaxed);
  }
  void end_phase() { phase_ended_ = true; }

  // The helper threads call these. command_for() returns nothing until that exchange has begun.
  std::optional<ExchangeCommand> command_for(std::int64_t number) const {
    return exchanges_begun_.load(std::memory_order_acquire) > number ? std::optional(command_)
                                                                     : std::nullopt;
  }
  void report_finished() { finish_reports_.fetch_add(1, std::memory_order_release); }
  bool phase_ended() const { return phase_ended_; }

 private:
  std::int64_t helpers_;
  ExchangeCommand command_;
  std::atomic<std::int64_t> exchanges_begun_ = 0;
  std::atomic<bool> phase_ended_ = false;
  alignas(kCacheLine) std::atomic<std::int64_t> finish_reports_ = 0;
};

}  // namespace crosstalk::collectives
