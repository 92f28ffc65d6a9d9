#include "collectives/collective.h"

#include "collectives/executor.h"
#include "collectives/ring.h"

namespace crosstalk::collectives {
namespace {

const CollectiveSpec& spec_of(const Assignment& assignment) {
  return std::get<CollectiveSpec>(assignment.workload.spec);
}

std::uint32_t rank_count(const Assignment& assignment) {
  return static_cast<std::uint32_t>(assignment.workload.ranks.size());
}

// What every thread of a rank has: some channels, and their links.
class Member : public Workload {
 public:
  Member(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
         std::shared_ptr<Crew> crew, ClockReader clock)
      : transport_(std::move(transport)),
        executor_(std::move(schedule), *transport_,
                  Payload(spec_of(assignment).datatype, assignment.rank, rank_count(assignment),
                          assignment.seed)),
        crew_(std::move(crew)),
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
  Wakeup wakeup() const override { return {crew_->has_helpers() ? -1 : transport_->descriptor()}; }

 protected:
  Transport& transport() const { return *transport_; }
  Executor& executor() { return executor_; }
  Crew& crew() const { return *crew_; }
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
  std::shared_ptr<Crew> crew_;
  ClockReader clock_;
  bool always_reduce_;
  Window window_{kNever, kNever, kNever};
  Nanos summing_{};
};

// A rank's first thread.
class Leader final : public Member {
 public:
  Leader(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
         std::shared_ptr<Crew> crew, ClockReader clock)
      : Member(assignment, std::move(schedule), std::move(transport), std::move(crew),
               std::move(clock)),
        samples_(assignment.seed),
        announces_(assignment.rank == 0) {}

  void stop(Time now) override {
    if (activity_ == Activity::iterating) {
      heed(executor().notices());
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
    if (activity_ == Activity::waiting && now >= window().start) {
      activity_ = Activity::iterating;
      begin_iteration(now);
    }
    bool stepped = activity_ == Activity::iterating && advance();
    if (executor().finished() && activity_ == Activity::iterating && crew().helpers_finished()) {
      now = read_clock();
      end_iteration(now);
      advance();  // The next iteration's first messages share this one's last doorbell.
      stepped = true;
    }
    if (stepped) {
      transport().flush(now);
    }
    return moved || stepped;
  }

  Wakeup wakeup() const override {
    return {Member::wakeup().descriptor, activity_ == Activity::waiting ? window().start : kNever};
  }

  Stage stage() const override {
    if (activity_ == Activity::over && transport().all_sent()) {
      return Stage::drained;
    }
    if (part_ == Part::trailing) {
      return Stage::settled;
    }
    return transport().connected() ? Stage::connected : Stage::connecting;
  }

  RankResult result() const override {
    RankResult result = with_counts(samples_.result());
    result.counters.started = iterations_begun_;
    result.counters.verified = verified_;
    return result;
  }

 private:
  enum class Activity : std::uint8_t { waiting, iterating, over };
  // Which part of the phase the current iteration belongs to.
  enum class Part : std::uint8_t { warmup, measured, closing, verifying, trailing };

  bool sums() const { return always_reduces() || part_ == Part::verifying; }

  void begin_iteration(Time now) {
    const Crew::Order order{sums(), announces_ ? announcements(now) : Notices{0}};
    iteration_began_ = now;
    crew().begin(order);
    executor().begin(iterations_begun_++, order.sums, order.notices);
  }

  Notices announcements(Time now) const {
    if (stopped_) {
      return kLastIteration;
    }
    // Even past the window's end: a phase without a sample would hide the slowest rounds.
    if (part_ == Part::warmup && now >= window().begin) {
      return kFirstMeasured;
    }
    return part_ == Part::measured && now >= window().end ? kFirstUnmeasured : 0;
  }

  void heed(Notices notices) {
    if ((notices & kFirstMeasured) != 0) {
      part_ = Part::measured;
    }
    if ((notices & kFirstUnmeasured) != 0) {
      part_ = Part::closing;
    }
  }

  void end_iteration(Time now) {
    verified_ += sums() ? 1 : 0;
    const Notices notices = executor().notices();
    heed(notices);
    const bool last = (notices & kLastIteration) != 0;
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
    crew().dismiss();
  }

  void record(Time now, bool finished) {
    samples_.record({.index = iterations_begun_ - 1,
                     .began = iteration_began_ - window().begin,
                     .duration = now - iteration_began_,
                     .finished = finished});
  }

  SampleLog samples_;
  bool announces_;
  Activity activity_ = Activity::waiting;
  Part part_ = Part::warmup;
  bool stopped_ = false;
  std::int64_t iterations_begun_ = 0;
  Time iteration_began_;
  std::int64_t verified_ = 0;
};

// Any other thread. It takes no samples, so it has nothing to settle.
class Helper final : public Member {
 public:
  using Member::Member;

  void stop(Time /*now*/) override {}

  bool poll(Time now) override {
    const bool moved = transport().poll();
    if (const auto order =
            executor().finished() ? crew().order_for(iterations_begun_) : std::nullopt) {
      executor().begin(iterations_begun_++, order->sums, order->notices);
    }
    if (!advance()) {
      return moved;
    }
    transport().flush(now);
    if (executor().finished()) {
      crew().finish_part();
    }
    return true;
  }

  Stage stage() const override {
    if (!transport().connected()) {
      return Stage::connecting;
    }
    return crew().dismissed() && transport().all_sent() ? Stage::drained : Stage::settled;
  }

  RankResult result() const override { return with_counts({}); }

 private:
  std::int64_t iterations_begun_ = 0;
};

}  // namespace

Schedule schedule_of(const Assignment& assignment) {
  const CollectiveSpec& spec = spec_of(assignment);
  return ring_all_reduce({rank_count(assignment), spec.size, spec.channels, spec.datatype},
                         assignment.rank, assignment.thread, assignment.workload.threads);
}

std::unique_ptr<Workload> make_collective(const Assignment& assignment, Schedule schedule,
                                          std::unique_ptr<Transport> transport,
                                          std::shared_ptr<Crew> crew, ClockReader clock) {
  if (assignment.thread == 0) {
    return std::make_unique<Leader>(assignment, std::move(schedule), std::move(transport),
                                    std::move(crew), std::move(clock));
  }
  return std::make_unique<Helper>(assignment, std::move(schedule), std::move(transport),
                                  std::move(crew), std::move(clock));
}

}  // namespace crosstalk::collectives
