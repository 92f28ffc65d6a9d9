// Every rank goes through the same stages in a phase, on the same iteration numbers. The control
// flags, described in iteration_sync.h, move it from one stage to the next:
//
//   warmup     Runs until an iteration has kFirstMeasured.
//   measured   Each iteration is a sample. Runs until an iteration has kFirstUnmeasured.
//   closing    That one iteration. A rank may learn of the flag only at its end, which is too
//              late to start summing in it.
//   verifying  One iteration that computes and checks the sums, under the phase's load.
//   trailing   Keeps the load on while other workloads finish their samples.
//
// After the controller's Stop, the leader rank sets kLastIteration. Every rank finishes that
// iteration and begins no other, so no message is left without a receiver.

#include "collectives/collective.h"

#include <array>
#include <optional>
#include <utility>

#include "collectives/executor.h"
#include "collectives/iteration_sync.h"
#include "core/model/step_timetable.h"

namespace crosstalk::collectives {
namespace {

const CollectiveSpec& spec_of(const Assignment& assignment) {
  return std::get<CollectiveSpec>(assignment.workload.spec);
}

std::uint32_t rank_in_communicator(const Assignment& assignment) {
  return assignment.rank % assignment.workload.ring_size();
}

Payload payload_of(const Assignment& assignment) {
  // This is more than a core's caches hold, so a larger buffer would be read no more slowly.
  constexpr Bytes kMaxInputBytes = 64 * kMiB;
  const CollectiveSpec& spec = spec_of(assignment);
  return {spec.datatype, rank_in_communicator(assignment), assignment.workload.ring_size(),
          assignment.seed, spec.always_reduce ? std::min(spec.bucket(), kMaxInputBytes) : 0};
}

// The state that every thread of a rank has: an executor for its channels, and their transport.
class CollectiveThread : public Workload {
 public:
  CollectiveThread(const Assignment& assignment, Schedule schedule,
                   std::unique_ptr<Transport> transport, std::shared_ptr<ThreadBarrier> barrier,
                   ClockReader clock)
      : transport_(std::move(transport)),
        executor_(std::move(schedule), *transport_, payload_of(assignment)),
        barrier_(std::move(barrier)),
        clock_(std::move(clock)),
        always_reduce_(spec_of(assignment).always_reduce) {}

  Endpoint endpoint() const override { return transport_->endpoint(); }
  void set_peers(std::span<const Endpoint> ranks) override { transport_->set_peers(ranks); }
  void connect() override { transport_->connect(); }
  std::size_t connections_made() const override { return transport_->connections_made(); }
  std::string describe_unconnected() const override { return transport_->describe_unconnected(); }
  Bytes bytes_received() const override { return executor_.bytes_received(); }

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
  Executor& executor() { return executor_; }
  ThreadBarrier& barrier() const { return *barrier_; }
  const Window& window() const { return window_; }
  Time read_clock() const { return clock_(); }
  bool always_reduces() const { return always_reduce_; }

  bool advance() { return always_reduce_ ? advance_and_time_sums() : executor_.advance(); }

  RankResult with_counters(RankResult result) const {
    executor_.fill_counters(result.counters);
    result.counters.sum_ns = sum_time_.count();
    transport_->count(result);
    return result;
  }

 private:
  bool advance_and_time_sums() {
    const Time before = clock_();
    const bool progressed = executor_.advance();
    sum_time_ += progressed && window_.contains(before) ? clock_() - before : Nanos::zero();
    return progressed;
  }

  std::unique_ptr<Transport> transport_;
  Executor executor_;
  std::shared_ptr<ThreadBarrier> barrier_;
  ClockReader clock_;
  bool always_reduce_;
  Window window_{kNever, kNever, kNever};
  Nanos sum_time_{};
};

// A rank's first thread. It begins, ends and times each iteration.
class MainThread final : public CollectiveThread {
 public:
  MainThread(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
             std::shared_ptr<ThreadBarrier> barrier, ClockReader clock)
      : CollectiveThread(assignment, std::move(schedule), std::move(transport), std::move(barrier),
                         std::move(clock)),
        samples_(assignment.seed, assignment.workload.max_samples),
        iteration_sync_(executor().sync_policy(), rank_in_communicator(assignment),
                        spec_of(assignment)),
        step_events_(assignment.step_events) {
    if (const TrainingStep* step = assignment.workload.step()) {
      step_.emplace(*step);
    }
  }

  void start(const Window& window) override {
    CollectiveThread::start(window);
    resume_at_ = window.start;
  }

  void stop(Time now) override {
    if (iteration_ >= 0 && activity_ != Activity::finished) {
      update_stage();
      // A collective that is stuck in its warm-up also gets a sample, as a lower bound.
      if (stage_ == Stage::measured || stage_ == Stage::warmup) {
        record(now, false);
      }
    } else if (window().start == kNever) {
      finish();
    }
    stopped_ = true;
  }

  bool poll(Time now) override {
    bool progressed = transport().poll();
    if (activity_ == Activity::waiting && now >= resume_at_) {
      resume(now);
    }
    bool stepped = activity_ == Activity::exchanging && advance();
    if (executor().finished() && activity_ == Activity::exchanging &&
        barrier().helpers_finished()) {
      now = read_clock();
      end_exchange(now);
      advance();  // Posts the next exchange's first messages with the same doorbell.
      stepped = true;
    }
    if (stepped) {
      transport().flush(now);
    }
    return progressed || stepped;
  }

  Wakeup wakeup() const override {
    return {CollectiveThread::wakeup().descriptor,
            activity_ == Activity::waiting ? resume_at_ : kNever};
  }

  WorkloadState state() const override {
    if (activity_ == Activity::finished && transport().all_sent()) {
      return WorkloadState::drained;
    }
    if (stage_ == Stage::trailing) {
      return WorkloadState::settled;
    }
    return transport().connected() ? WorkloadState::connected : WorkloadState::connecting;
  }

  RankResult result() const override {
    RankResult result = with_counters(samples_.result());
    result.counters.started = iteration_ + 1;
    result.counters.exchange_ns = measured_exchange_time_.count();
    result.counters.verified = verified_;
    return result;
  }

 private:
  // The thread is `waiting` before the phase starts, and while a training step computes.
  enum class Activity : std::uint8_t { waiting, exchanging, finished };
  // The stage of the current iteration. See the top of this file.
  enum class Stage : std::uint8_t { warmup, measured, closing, verifying, trailing };

  bool should_sum() const { return always_reduces() || stage_ == Stage::verifying; }

  void resume(Time now) {
    if (step_ && iteration_ >= 0) {
      continue_step(*step_, now);
    } else {
      begin_iteration(now);
    }
  }

  void begin_iteration(Time now) {
    initial_flags_ = iteration_sync_.flags_to_send(++iteration_, now, window(), stopped_);
    earlier_flags_ = initial_flags_;
    iteration_began_ = now;
    if (step_) {
      begin_step(*step_, now);
    } else {
      begin_exchange(should_sum(), 0);
    }
  }

  void begin_exchange(bool summing, std::uint8_t routine) {
    const ExchangeCommand command{exchanges_begun_++, summing, initial_flags_, routine};
    activity_ = Activity::exchanging;
    barrier().begin(command);
    executor().begin(command);
  }

  void begin_step(StepTimetable& step, Time now) {
    step.begin(now);
    exchange_time_ = {};
    routines_run_ = {};
    if (step_events_) {
      step_events_->compute.publish(now);
      step_events_->exchange.publish(step.ready_at());
    }
    continue_step(step, now);
  }

  void continue_step(const StepTimetable& step, Time now) {
    resume_at_ = step.ready_at();
    if (now < resume_at_) {
      activity_ = Activity::waiting;
      return;
    }
    const std::uint8_t routine = step.gathers() ? kGatherRoutine : 0;
    // Only the first bucket of each routine is verified, because a CPU would take minutes to sum a
    // large model.
    const bool is_first = !std::exchange(routines_run_.at(routine), true);
    exchange_began_ = now;
    begin_exchange(always_reduces() || (should_sum() && is_first), routine);
  }

  void end_exchange(Time now) {
    if (step_) {
      StepTimetable& step = *step_;
      exchange_time_ += now - exchange_began_;
      step.finish_exchange(now);
      if (!step.finished()) {
        earlier_flags_ |= executor().flags();
        continue_step(step, now);
        return;
      }
    }
    end_iteration(now);
  }

  // Moves to the stage that the current iteration's flags call for, and returns those flags.
  ControlFlags update_stage() {
    const ControlFlags flags =
        iteration_sync_.flags_applying_to(iteration_, earlier_flags_ | executor().flags());
    if ((flags & kFirstMeasured) != 0) {
      stage_ = Stage::measured;
    }
    if ((flags & kFirstUnmeasured) != 0) {
      stage_ = Stage::closing;
    }
    return flags;
  }

  void end_iteration(Time now) {
    verified_ += should_sum() ? 1 : 0;
    const ControlFlags flags = update_stage();
    const bool last = (flags & kLastIteration) != 0;
    if (stage_ == Stage::measured && !stopped_ && !last) {
      record(now, true);
    } else if (stage_ == Stage::closing) {
      stage_ = Stage::verifying;
    } else if (stage_ == Stage::verifying) {
      stage_ = Stage::trailing;
    }
    if (last) {
      finish();
    } else {
      begin_iteration(now);
    }
  }

  void finish() {
    activity_ = Activity::finished;
    barrier().end_phase();
  }

  void record(Time now, bool finished) {
    measured_exchange_time_ += exchange_time_;
    samples_.record({.index = iteration_,
                     .began = iteration_began_ - window().begin,
                     .duration = now - iteration_began_,
                     .finished = finished});
  }

  SampleLog samples_;
  IterationSync iteration_sync_;
  Activity activity_ = Activity::waiting;
  Time resume_at_ = kNever;
  Stage stage_ = Stage::warmup;
  bool stopped_ = false;
  std::int64_t iteration_ = -1;
  std::int64_t exchanges_begun_ = 0;
  Time iteration_began_;
  ControlFlags initial_flags_ = 0;
  ControlFlags earlier_flags_ = 0;  // The flags from this iteration's earlier exchanges.
  std::int64_t verified_ = 0;

  // The remaining members are used only for training steps.
  std::optional<StepTimetable> step_;
  std::shared_ptr<StepEvents> step_events_;
  std::array<bool, 2> routines_run_{};
  Time exchange_began_;
  Nanos exchange_time_{};
  Nanos measured_exchange_time_{};
};

// Any other thread of a rank. It takes no samples, so it is settled as soon as it is connected.
class HelperThread final : public CollectiveThread {
 public:
  using CollectiveThread::CollectiveThread;

  void stop(Time /*now*/) override {}

  bool poll(Time now) override {
    const bool progressed = transport().poll();
    if (const auto command =
            executor().finished() ? barrier().command_for(exchanges_begun_) : std::nullopt) {
      executor().begin(*command);
      ++exchanges_begun_;
    }
    if (!advance()) {
      return progressed;
    }
    transport().flush(now);
    if (executor().finished()) {
      barrier().report_finished();
    }
    return true;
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
  std::int64_t exchanges_begun_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<ThreadBarrier> barrier,
                                          ClockReader clock) {
  if (assignment.thread == 0) {
    return std::make_unique<MainThread>(assignment, std::move(schedule), std::move(transport),
                                        std::move(barrier), std::move(clock));
  }
  return std::make_unique<HelperThread>(assignment, std::move(schedule), std::move(transport),
                                        std::move(barrier), std::move(clock));
}

}  // namespace crosstalk::collectives
