#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "collectives/executor.h"
#include "core/algorithms/iteration.h"

// The only state that the threads of one rank share. Each thread runs its own channels. The main
// thread begins every exchange, and ends it when all helper threads have finished, as a GPU kernel
// ends when all its blocks have. No call blocks or takes a lock.

namespace crosstalk::collectives {

// The exchanges of one stream.
class StreamBarrier : NonMovable {
 public:
  // The main thread calls these.
  void begin(const ExchangeCommand& command) {
    command_ = command;
    exchanges_begun_.store(exchanges_begun_.load(std::memory_order_relaxed) + 1,
                           std::memory_order_release);
  }
  bool all_finished(std::int64_t helpers) const {
    return finish_reports_.load(std::memory_order_acquire) ==
           helpers * exchanges_begun_.load(std::memory_order_relaxed);
  }

  // The helper threads call these. command_for() returns nothing until that exchange has begun.
  std::optional<ExchangeCommand> command_for(std::int64_t exchange) const {
    return exchanges_begun_.load(std::memory_order_acquire) > exchange ? std::optional(command_)
                                                                       : std::nullopt;
  }
  void report_finished() { finish_reports_.fetch_add(1, std::memory_order_release); }

 private:
  ExchangeCommand command_;
  std::atomic<std::int64_t> exchanges_begun_ = 0;
  alignas(kCacheLine) std::atomic<std::int64_t> finish_reports_ = 0;
};

class ThreadBarrier : NonMovable {
 public:
  explicit ThreadBarrier(std::uint32_t threads) : helpers_(threads - 1) {}

  bool has_helpers() const { return helpers_ > 0; }
  StreamBarrier& stream(std::size_t number) { return streams_[number]; }
  bool helpers_finished(std::size_t stream) const {
    return streams_[stream].all_finished(helpers_);
  }

  void end_phase() { phase_ended_ = true; }
  bool phase_ended() const { return phase_ended_; }

 private:
  std::array<StreamBarrier, kMaxStreams> streams_;
  std::int64_t helpers_;
  std::atomic<bool> phase_ended_ = false;
};

}  // namespace crosstalk::collectives
