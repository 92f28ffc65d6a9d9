#pragma once

#include <deque>
#include <memory>

#include "collectives/thread_barrier.h"
#include "core/runtime/workload.h"

// What every thread of a collective has: a transport for its channels, and an executor for each
// stream of the iteration.

namespace crosstalk::collectives {

struct ThreadParts {
  const Assignment& assignment;
  const Iteration& iteration;
  Schedule schedule;
  std::unique_ptr<Transport> transport;
  std::shared_ptr<ThreadBarrier> barrier;
  ClockReader clock;
};

class CollectiveThread : public Workload {
 public:
  explicit CollectiveThread(ThreadParts& parts);

  Endpoint endpoint() const override { return transport_->endpoint(); }
  void set_peers(std::span<const Endpoint> ranks) override { transport_->set_peers(ranks); }
  void connect() override { transport_->connect(); }
  std::size_t connections_made() const override { return transport_->connections_made(); }
  std::string describe_unconnected() const override { return transport_->describe_unconnected(); }
  Bytes bytes_received() const override;

  void start(const Window& window) override {
    window_ = window;
    transport_->time_messages(window);
  }

  // Progress by another thread makes no descriptor readable, so a rank with helpers must poll.
  Wakeup wakeup() const override {
    return {barrier_->has_helpers() ? -1 : transport_->descriptor()};
  }

 protected:
  Transport& transport() const { return *transport_; }
  std::deque<Executor>& executors() { return executors_; }
  ThreadBarrier& barrier() const { return *barrier_; }
  const Window& window() const { return window_; }
  Time read_clock() const { return clock_(); }
  bool always_reduces() const { return always_reduce_; }

  bool advance(Executor& executor) {
    return always_reduce_ ? advance_and_time_sums(executor) : executor.advance();
  }
  // The state of a rank's first thread.
  WorkloadState main_state(bool settled) const;
  RankResult with_counters(RankResult result) const;

 private:
  bool advance_and_time_sums(Executor& executor);

  std::unique_ptr<Transport> transport_;
  std::deque<Executor> executors_;
  std::shared_ptr<ThreadBarrier> barrier_;
  ClockReader clock_;
  bool always_reduce_;
  Window window_{kNever, kNever, kNever};
  Nanos sum_time_{};
};

// The first thread of a rank whose iterations are steps. It starts each call when it is due.
std::unique_ptr<Workload> make_step_thread(ThreadParts& parts);

}  // namespace crosstalk::collectives
