// The first thread of a rank whose iterations are training steps.

#include <bitset>

#include "collectives/collective_thread.h"
#include "collectives/iterations.h"
#include "core/model/step_timetable.h"

namespace crosstalk::collectives {
namespace {

class StepThread final : public CollectiveThread {
 public:
  explicit StepThread(ThreadParts& parts)
      : CollectiveThread(parts),
        iterations_(parts.assignment, parts.schedule.sync_policy),
        timetable_(parts.iteration, parts.assignment.rank),
        step_events_(parts.assignment.step_events),
        streams_(executors().size()) {}

  void stop(Time now) override {
    const std::int64_t samples = iterations_.sample_count();
    std::optional<ControlFlags> seen;
    if (in_step_) {
      seen = flags_seen_;
      for (const Executor& executor : executors()) {
        *seen |= executor.flags();
      }
    } else if (window().start == kNever) {
      barrier().end_phase();
    }
    iterations_.stop(now, window(), seen);
    add_times_if_sampled(samples);
  }

  bool poll(Time now) override {
    const bool progressed = transport().poll();
    if (iterations_.number() < 0 && now >= window().start) {
      begin_step(now);
    }
    bool stepped = false;
    for (bool call_ended = true; call_ended && in_step_;) {
      call_ended = false;
      for (std::size_t stream = 0; stream < streams_; ++stream) {
        if (!running_[stream] && now >= timetable_.ready_at(stream)) {
          begin_call(stream, now);
        }
        stepped |= running_[stream] && advance(executors()[stream]);
        if (running_[stream] && executors()[stream].finished() &&
            barrier().helpers_finished(stream)) {
          now = read_clock();
          end_call(stream, now);
          call_ended = stepped = true;
        }
      }
      if (timetable_.finished()) {
        end_step(now);
      }
    }
    if (stepped) {
      transport().flush(now);
    }
    return progressed || stepped;
  }

  Wakeup wakeup() const override {
    Time at = iterations_.number() < 0 ? window().start : kNever;
    for (std::size_t stream = 0; in_step_ && stream < streams_; ++stream) {
      at = running_[stream] ? at : std::min(at, timetable_.ready_at(stream));
    }
    return {CollectiveThread::wakeup().descriptor, at};
  }

  WorkloadState state() const override { return main_state(iterations_.settled()); }

  RankResult result() const override {
    RankResult result = with_counters(iterations_.result());
    result.counters.exchange_ns = measured_exchange_time_.count();
    for (std::size_t kind = 0; kind < measured_waits_.size(); ++kind) {
      result.counters.*kWaitCounters.at(kind) = measured_waits_.at(kind).count();
    }
    return result;
  }

 private:
  void begin_step(Time now) {
    in_step_ = true;
    initial_flags_ = flags_seen_ = iterations_.begin(now, window());
    exchange_time_ = {};
    timetable_.begin(now);
    if (step_events_) {
      step_events_->compute.publish(now);
      step_events_->exchange.publish(wakeup().at);
    }
  }

  void begin_call(std::size_t stream, Time now) {
    const Call& call = timetable_.next_call(stream);
    // Only the first call of each exchange is verified, because a CPU would take minutes to sum a
    // large model.
    const ExchangeCommand command{
        .number = iterations_.number() + call.occurrence,
        .sums = always_reduces() || (iterations_.sums() && call.occurrence == 0),
        .flags = initial_flags_,
        .routine = call.exchange};
    exchanging_since_ = running_.none() ? now : exchanging_since_;
    running_[stream] = true;
    barrier().stream(stream).begin(command);
    executors()[stream].begin(command);
  }

  void end_call(std::size_t stream, Time now) {
    running_[stream] = false;
    exchange_time_ += running_.none() ? now - exchanging_since_ : 0ns;
    flags_seen_ |= executors()[stream].flags();
    timetable_.finish_call(stream, now);
  }

  void end_step(Time now) {
    const std::int64_t samples = iterations_.sample_count();
    const bool was_last = iterations_.end(now, window(), flags_seen_);
    add_times_if_sampled(samples);
    if (was_last) {
      in_step_ = false;
      barrier().end_phase();
    } else {
      begin_step(now);
    }
  }

  void add_times_if_sampled(std::int64_t samples_before) {
    if (iterations_.sample_count() > samples_before) {
      measured_exchange_time_ += exchange_time_;
      std::ranges::transform(measured_waits_, timetable_.waited(), measured_waits_.begin(),
                             std::plus{});
    }
  }

  Iterations iterations_;
  StepTimetable timetable_;
  std::shared_ptr<StepEvents> step_events_;
  std::size_t streams_;
  std::bitset<kMaxStreams> running_;
  bool in_step_ = false;
  ControlFlags initial_flags_ = 0;
  ControlFlags flags_seen_ = 0;  // The flags of the calls that have ended.
  Time exchanging_since_;
  Nanos exchange_time_{};  // The time of this step in which any call was running.
  Nanos measured_exchange_time_{};
  TimeByTraffic measured_waits_{};
};

}  // namespace

std::unique_ptr<Workload> make_step_thread(ThreadParts& parts) {
  return std::make_unique<StepThread>(parts);
}

}  // namespace crosstalk::collectives
