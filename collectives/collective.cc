#include "collectives/collective.h"

#include "collectives/collective_thread.h"
#include "collectives/iterations.h"

namespace crosstalk::collectives {
namespace {

// The first thread of a rank whose iterations are single exchanges, back to back. It does what the
// thread of a step would do, in fewer instructions.
class MainThread final : public CollectiveThread {
 public:
  explicit MainThread(ThreadParts& parts)
      : CollectiveThread(parts),
        executor_(executors().front()),
        iterations_(parts.assignment, parts.schedule.sync_policy) {}

  void stop(Time now) override {
    if (window().start == kNever) {
      barrier().end_phase();
    }
    iterations_.stop(now, window(), exchanging_ ? std::optional(executor_.flags()) : std::nullopt);
  }

  bool poll(Time now) override {
    const bool progressed = transport().poll();
    if (!exchanging_) {
      if (iterations_.number() >= 0 || now < window().start) {
        return progressed;
      }
      begin_iteration(now);
    }
    bool stepped = advance(executor_);
    if (executor_.finished() && barrier().helpers_finished(0)) {
      now = read_clock();
      end_iteration(now);
      stepped = true;
    }
    if (stepped) {
      transport().flush(now);
    }
    return progressed || stepped;
  }

  Wakeup wakeup() const override {
    return {CollectiveThread::wakeup().descriptor,
            iterations_.number() < 0 ? window().start : kNever};
  }

  WorkloadState state() const override { return main_state(iterations_.settled()); }
  RankResult result() const override { return with_counters(iterations_.result()); }

 private:
  void begin_iteration(Time now) {
    const ControlFlags flags = iterations_.begin(now, window());
    const ExchangeCommand command{iterations_.number(), iterations_.sums(), flags};
    exchanging_ = true;
    barrier().stream(0).begin(command);
    executor_.begin(command);
  }

  void end_iteration(Time now) {
    if (iterations_.end(now, window(), executor_.flags())) {
      exchanging_ = false;
      barrier().end_phase();
    } else {
      begin_iteration(now);
      advance(executor_);  // Its first messages are posted with the same doorbell.
    }
  }

  Executor& executor_;
  Iterations iterations_;
  bool exchanging_ = false;
};

// Any other thread of a rank. It takes no samples, so it is settled as soon as it is connected.
class HelperThread final : public CollectiveThread {
 public:
  explicit HelperThread(ThreadParts& parts)
      : CollectiveThread(parts), streams_(executors().size()) {}

  void stop(Time /*now*/) override {}

  bool poll(Time now) override {
    bool progressed = transport().poll();
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      progressed |= follow(stream, now);
    }
    return progressed;
  }

  WorkloadState state() const override {
    if (!transport().connected()) {
      return WorkloadState::connecting;
    }
    return barrier().phase_ended() && transport().all_sent() ? WorkloadState::drained
                                                             : WorkloadState::settled;
  }

  RankResult result() const override { return with_counters({}); }

 private:
  struct StreamProgress {
    std::int64_t exchanges_finished = 0;
    bool running = false;
  };

  // A small exchange may have no channel on this thread, and is then finished at once.
  bool follow(std::size_t stream, Time now) {
    StreamProgress& progress = streams_[stream];
    Executor& executor = executors()[stream];
    if (!progress.running) {
      const auto command = barrier().stream(stream).command_for(progress.exchanges_finished);
      if (!command) {
        return false;
      }
      executor.begin(*command);
      progress.running = true;
    }
    const bool stepped = advance(executor);
    if (stepped) {
      transport().flush(now);
    }
    if (executor.finished()) {
      progress = {progress.exchanges_finished + 1};
      barrier().stream(stream).report_finished();
    }
    return stepped || !progress.running;
  }

  std::vector<StreamProgress> streams_;
};

}  // namespace

std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<ThreadBarrier> barrier,
                                          ClockReader clock) {
  const Iteration iteration = iteration_of(assignment.workload);
  ThreadParts parts{assignment,           iteration,          std::move(schedule),
                    std::move(transport), std::move(barrier), std::move(clock)};
  if (assignment.thread > 0) {
    return std::make_unique<HelperThread>(parts);
  }
  return assignment.workload.step() != nullptr ? make_step_thread(parts)
                                               : std::make_unique<MainThread>(parts);
}

}  // namespace crosstalk::collectives
