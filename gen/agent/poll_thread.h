#pragma once

#include <poll.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "core/runtime/workload.h"
#include "core/util/error.h"
#include "gen/protocol/messages.h"

// A data-plane thread, which polls one or more workloads through one phase. With a CPU of its own
// it spins, and without one it sleeps when idle. The worker's main thread controls it only through
// atomics.

namespace crosstalk::agent {

class PollThread : NonMovable {
 public:
  // Identifies one thread of one rank of a workload.
  struct Role {
    std::uint32_t workload = 0;
    std::uint32_t rank = 0;
    std::uint32_t thread = 0;
    std::string name;
    bool background = false;
    // The ranks that it may communicate with. Its Assignment numbers them from `first_rank`.
    std::uint32_t first_rank = 0;
    std::uint32_t rank_count = 0;
  };

  // `remote` says that the CPU is on another NUMA node than the NIC.
  PollThread(std::optional<std::uint32_t> cpu, bool remote) : cpu_(cpu), remote_(remote) {}

  // These must be called before the thread starts.
  void add(Role role, std::unique_ptr<Workload> work);
  void set_peers(const std::map<protocol::RankId, protocol::Endpoints>& endpoints);

  void connect();  // Starts the thread.
  void start(const Window& window);
  void stop() { command_ = Command::stop; }

  // Returns the state of the workload that is furthest behind. Throws if one has failed.
  WorkloadState state() const;
  // Adds what each workload has received to its total.
  void count_received(std::span<Bytes> by_workload) const;
  std::size_t connections_made() const;

  // Tells the thread to end, with no drain, and does not wait for it.
  void request_end() { thread_.request_stop(); }
  // These end the thread, and wait for it.
  void join();
  std::string describe_unconnected();  // Describes a connection that has not been made.
  std::vector<RankResult> results();

 private:
  enum class Command : std::uint8_t { wait, start, stop };

  struct Member {
    Role role;
    std::unique_ptr<Workload> work;
    std::atomic<WorkloadState> state = WorkloadState::connecting;
    std::atomic<Bytes> received = 0;
    std::atomic<std::size_t> connections_made = 0;
  };

  void run(const std::stop_token& stop) noexcept;
  void record_failure(Problem problem);
  void execute(Time now);
  bool poll(Time now);
  void sleep(Time now);

  std::optional<std::uint32_t> cpu_;
  bool remote_;
  std::deque<Member> members_;
  std::vector<pollfd> descriptors_;  // One for each member.

  Window window_{kNever, kNever, kNever};  // Written before the start command.
  std::atomic<Command> command_ = Command::wait;
  Problem failure_;  // Written before `failed_`.
  std::atomic<bool> failed_ = false;

  // Only the poll thread itself uses these while it runs.
  Command executed_ = Command::wait;
  Window measured_{kNever, kNever, kNever};
  const Member* current_ = nullptr;
  std::optional<Nanos> started_late_;
  Nanos busy_{};
  Nanos waited_before_{};
  Nanos kept_waiting_{};

  std::jthread thread_;  // Declared last, so that it is joined first.
};

}  // namespace crosstalk::agent
