#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "core/runtime/workload.h"
#include "core/util/error.h"
#include "gen/protocol/messages.h"

namespace crosstalk::agent {

// A data-plane thread and the workloads that it polls through one phase. With a CPU of its own it
// spins; without, it sleeps when idle. The two threads speak only through atomics.
class PollThread : NonMovable {
 public:
  // A workload, and the thread of one of its ranks.
  struct Role {
    std::uint32_t workload = 0;
    std::uint32_t rank = 0;
    std::uint32_t thread = 0;
    std::string name;
    bool background = false;
  };

  // `remote`: the CPU is on another NUMA node than the NIC.
  PollThread(std::optional<std::uint32_t> cpu, bool remote) : cpu_(cpu), remote_(remote) {}

  // Before the thread runs.
  void add(Role role, std::unique_ptr<Workload> work);
  void learn(std::span<const std::vector<protocol::Endpoints>> endpoints);

  void connect();  // Starts the thread.
  void start(const Window& window);
  void stop() { order_ = Command::stop; }

  // That of the workload that is furthest behind. Throws if one has failed.
  WorkloadState state() const;
  // Adds what each workload has received to its total.
  void count_received(std::span<Bytes> by_workload) const;

  // Tells the thread to end, with no drain, and does not wait for it.
  void request_end() { thread_.request_stop(); }
  // These end the thread, and wait for it.
  void join();
  std::string unconnected();
  std::vector<RankResult> results();

 private:
  enum class Command : std::uint8_t { wait, start, stop };

  struct Member {
    Role role;
    std::unique_ptr<Workload> work;
    std::atomic<WorkloadState> state = WorkloadState::connecting;
    std::atomic<Bytes> received = 0;
  };

  void run(const std::stop_token& stop) noexcept;
  void record_failure(Problem problem);
  void obey(Time now);
  bool poll(Time now);
  void sleep(Time now);

  std::optional<std::uint32_t> cpu_;
  bool remote_;
  std::deque<Member> members_;

  Window window_{kNever, kNever, kNever};  // Written before the order to start.
  std::atomic<Command> order_ = Command::wait;
  Problem failure_;  // Written before `failed_`.
  std::atomic<bool> failed_ = false;

  // The thread's own.
  Command obeyed_ = Command::wait;
  Window measured_{kNever, kNever, kNever};
  const Member* current_ = nullptr;
  std::optional<Nanos> started_late_;
  Nanos busy_{};
  Nanos waited_before_{};
  Nanos kept_waiting_{};

  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace crosstalk::agent
