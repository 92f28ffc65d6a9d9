#include "collectives/collective.h"

#include "collectives/executor.h"
#include "collectives/iteration_sync.h"
#include "core/model/step_timetable.h"

namespace crosstalk::collectives {
namespace {

const CollectiveSpec& spec_of(const Assignment& assignment) {
  return std::get<CollectiveSpec>(assignment.workload.spec);
}

std::uint32_t place_in_ring(const Assignment& assignment) {
  return assignment.rank % assignment.workload.ring_size();
}

// What every thread of a rank has: some channels, and their links.
class Member : public Workload {
 public:
  Member(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
         std::shared_ptr<ThreadBarrier> barrier, ClockReader clock)
      : transport_(std::move(transport)),
        executor_(std::move(schedule), *transport_,
                  Payload(spec_of(assignment).datatype, place_in_ring(assignment),
                          assignment.workload.ring_size(), assignment.seed)),
        barrier_(std::move(barrier)),
        clock_(std::move(clock)),
        always_reduce_(spec_of(assignment).always_reduce) {}

  Endpoint endpoint() const override { return transport_->endpoint(); }
  void learn(std::span<const Endpoint> ranks) override { transport_->learn(ranks); }
  void connect() override { transport_->connect(); }
  std::string unconnected() const override { return transport_->unconnected(); }
  Bytes bytes_received() const override { return executor_.bytes_received(); }

  void start(const Window& window) override {
    window_ = window;
    transport_->time_messages(window);
  }

  // Another thread's news wakes no descriptor.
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

  bool advance() { return always_reduce_ ? advance_timing_sums() : executor_.advance(); }

  RankResult with_counts(RankResult result) const {
    executor_.count(result.counters);
    result.counters.sum_ns = summing_.count();
    transport_->count(result);
    return result;
  }

 private:
  bool advance_timing_sums() {
    const Time before = clock_();
    const bool moved = executor_.advance();
    summing_ += moved && window_.contains(before) ? clock_() - before : Nanos::zero();
    return moved;
  }

  std::unique_ptr<Transport> transport_;
  Executor executor_;
  std::shared_ptr<ThreadBarrier> barrier_;
  ClockReader clock_;
  bool always_reduce_;
  Window window_{kNever, kNever, kNever};
  Nanos summing_{};
};

// A rank's first thread.
class Leader final : public Member {
 public:
  Leader(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
         std::shared_ptr<ThreadBarrier> barrier, ClockReader clock)
      : Member(assignment, std::move(schedule), std::move(transport), std::move(barrier),
               std::move(clock)),
        samples_(assignment.seed),
        iteration_sync_(executor().sync_policy(), place_in_ring(assignment), spec_of(assignment)),
        step_events_(assignment.step_events) {
    if (const TrainingStep* step = assignment.workload.step()) {
      step_.emplace(*step);
    }
  }

  void start(const Window& window) override {
    Member::start(window);
    resume_at_ = window.start;
  }

  void stop(Time now) override {
    if (iteration_ >= 0 && activity_ != Activity::over) {
      heed();
      // A ring stuck in its warm-up is a result too.
      if (part_ == Part::measured || part_ == Part::warmup) {
        record(now, false);
      }
    } else if (window().start == kNever) {
      finish();
    }
    stopped_ = true;
  }

  bool poll(Time now) override {
    bool moved = transport().poll();
    if (activity_ == Activity::waiting && now >= resume_at_) {
      resume(now);
    }
    bool stepped = activity_ == Activity::exchanging && advance();
    if (executor().finished() && activity_ == Activity::exchanging &&
        barrier().helpers_finished()) {
      now = read_clock();
      end_exchange(now);
      advance();  // The next exchange's first messages share this one's last doorbell.
      stepped = true;
    }
    if (stepped) {
      transport().flush(now);
    }
    return moved || stepped;
  }

  Wakeup wakeup() const override {
    return {Member::wakeup().descriptor, activity_ == Activity::waiting ? resume_at_ : kNever};
  }

  WorkloadState state() const override {
    if (activity_ == Activity::over && transport().all_sent()) {
      return WorkloadState::drained;
    }
    if (part_ == Part::trailing) {
      return WorkloadState::settled;
    }
    return transport().connected() ? WorkloadState::connected : WorkloadState::connecting;
  }

  RankResult result() const override {
    RankResult result = with_counts(samples_.result());
    result.counters.started = iteration_ + 1;
    result.counters.exchange_ns = measured_exchanging_.count();
    result.counters.verified = verified_;
    return result;
  }

 private:
  // It waits for the start, and while a step computes.
  enum class Activity : std::uint8_t { waiting, exchanging, over };
  // Which part of the phase the current iteration belongs to.
  enum class Part : std::uint8_t { warmup, measured, closing, verifying, trailing };

  bool sums() const { return always_reduces() || part_ == Part::verifying; }

  void resume(Time now) {
    if (step_ && iteration_ >= 0) {
      continue_step(*step_, now);
    } else {
      begin_iteration(now);
    }
  }

  void begin_iteration(Time now) {
    opening_ = iteration_sync_.opening(++iteration_, now, window(), stopped_);
    heard_ = opening_;
    iteration_began_ = now;
    if (step_) {
      begin_step(*step_, now);
    } else {
      begin_exchange(sums(), 0);
    }
  }

  void begin_exchange(bool summing, std::uint8_t routine) {
    const ExchangeCommand command{exchanges_begun_++, summing, opening_, routine};
    activity_ = Activity::exchanging;
    barrier().begin(command);
    executor().begin(command);
  }

  void begin_step(StepTimetable& step, Time now) {
    step.begin(now);
    exchanging_ = {};
    routines_run_ = {};
    if (step_events_) {
      step_events_->compute.give(now);
      step_events_->exchange.give(step.ready_at());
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
    // One bucket of each kind is checked: a CPU would take minutes over a large model.
    const bool is_first = !std::exchange(routines_run_.at(routine), true);
    exchange_began_ = now;
    begin_exchange(always_reduces() || (sums() && is_first), routine);
  }

  void end_exchange(Time now) {
    if (step_) {
      StepTimetable& step = *step_;
      exchanging_ += now - exchange_began_;
      step.finish_exchange(now);
      if (!step.finished()) {
        heard_ |= executor().flags();
        continue_step(step, now);
        return;
      }
    }
    end_iteration(now);
  }

  ControlFlags heed() {
    const ControlFlags flags = iteration_sync_.about(iteration_, heard_ | executor().flags());
    if ((flags & kFirstMeasured) != 0) {
      part_ = Part::measured;
    }
    if ((flags & kFirstUnmeasured) != 0) {
      part_ = Part::closing;
    }
    return flags;
  }

  void end_iteration(Time now) {
    verified_ += sums() ? 1 : 0;
    const ControlFlags flags = heed();
    const bool last = (flags & kLastIteration) != 0;
    if (part_ == Part::measured && !stopped_ && !last) {
      record(now, true);
    } else if (part_ == Part::closing) {
      part_ = Part::verifying;
    } else if (part_ == Part::verifying) {
      part_ = Part::trailing;
    }
    if (last) {
      finish();
    } else {
      begin_iteration(now);
    }
  }

  void finish() {
    activity_ = Activity::over;
    barrier().dismiss();
  }

  void record(Time now, bool finished) {
    measured_exchanging_ += exchanging_;
    samples_.record({.index = iteration_,
                     .began = iteration_began_ - window().begin,
                     .duration = now - iteration_began_,
                     .finished = finished});
  }

  SampleLog samples_;
  IterationSync iteration_sync_;
  Activity activity_ = Activity::waiting;
  Time resume_at_ = kNever;
  Part part_ = Part::warmup;
  bool stopped_ = false;
  std::int64_t iteration_ = -1;
  std::int64_t exchanges_begun_ = 0;
  Time iteration_began_;
  ControlFlags opening_ = 0;
  ControlFlags heard_ = 0;  // Before the present exchange.
  std::int64_t verified_ = 0;

  std::optional<StepTimetable> step_;  // This and the rest: of training steps.
  std::shared_ptr<StepEvents> step_events_;
  std::array<bool, 2> routines_run_{};
  Time exchange_began_;
  Nanos exchanging_{};
  Nanos measured_exchanging_{};
};

// Any other thread. It takes no samples, so it has nothing to settle.
class Helper final : public Member {
 public:
  using Member::Member;

  void stop(Time /*now*/) override {}

  bool poll(Time now) override {
    const bool moved = transport().poll();
    if (const auto command =
            executor().finished() ? barrier().command_for(exchanges_begun_) : std::nullopt) {
      executor().begin(*command);
      ++exchanges_begun_;
    }
    if (!advance()) {
      return moved;
    }
    transport().flush(now);
    if (executor().finished()) {
      barrier().finish_part();
    }
    return true;
  }

  WorkloadState state() const override {
    if (!transport().connected()) {
      return WorkloadState::connecting;
    }
    return barrier().dismissed() && transport().all_sent() ? WorkloadState::drained
                                                           : WorkloadState::settled;
  }

  RankResult result() const override { return with_counts({}); }

 private:
  std::int64_t exchanges_begun_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<ThreadBarrier> barrier,
                                          ClockReader clock) {
  if (assignment.thread == 0) {
    return std::make_unique<Leader>(assignment, std::move(schedule), std::move(transport),
                                    std::move(barrier), std::move(clock));
  }
  return std::make_unique<Helper>(assignment, std::move(schedule), std::move(transport),
                                  std::move(barrier), std::move(clock));
}

}  // namespace crosstalk::collectives
