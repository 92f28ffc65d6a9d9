#include "etl/shuffle.h"

#include <algorithm>

#include "core/util/error.h"

namespace crosstalk::etl {
namespace {

// Goodput is measured over a whole number of periods. A part of a period may hold all of a burst
// or none of it, and would give a rate that the shuffle never sustained.
Window whole_periods_of(Window window, const Assignment& assignment) {
  const auto& spec = std::get<ShuffleSpec>(assignment.workload.spec);
  const Nanos length = window.end - window.begin;
  const bool follows_steps = spec.aim && assignment.step_events;
  if (spec.every && *spec.every <= length && !spec.random_arrivals && !follows_steps) {
    window.end -= length % *spec.every;
  }
  return window;
}

}  // namespace

Shuffle::Shuffle(Assignment assignment, Pattern pattern, std::unique_ptr<Engine> engine,
                 std::shared_ptr<BurstTracker> tracker, ClockReader clock)
    : assignment_(std::move(assignment)),
      pattern_(std::move(pattern)),
      engine_(std::move(engine)),
      clock_(std::move(clock)),
      tracker_(std::move(tracker)),
      outbox_(assignment_, pattern_, *engine_, *tracker_),
      inbox_(assignment_.workload, pattern_, *engine_) {
  if (assignment_.thread == 0 && assignment_.workload.ranks[assignment_.rank].sends) {
    bursts_.emplace(assignment_);
  }
}

void Shuffle::start(const Window& window) {
  window_ = window;
  goodput_window_ = whole_periods_of(window, assignment_);
  if (bursts_) {
    bursts_->start(window);
  }
}

void Shuffle::stop(Time now) {
  stopped_ = true;
  if (bursts_) {
    bursts_->stop(now);
  } else if (assignment_.thread == 0) {
    tracker_->close();
  }
}

bool Shuffle::poll(Time now) {
  const Activity activity = engine_->poll(now);
  if (!activity.arrivals.empty()) {
    now = clock_();
  }
  for (const Arrival& arrival : activity.arrivals) {
    take(arrival, now);
  }
  window_passed_ = now >= window_.end;
  const bool led = bursts_ && lead(*bursts_, now);
  const bool sent = outbox_.poll(now);
  const bool asked = inbox_.pull_blocks();
  return activity.worked || led || sent || asked;
}

bool Shuffle::lead(Bursts& bursts, Time now) {
  bool worked = false;
  while (const auto confirmed = tracker_->confirmed_at(bursts.finished())) {
    bursts.finish_oldest(*confirmed);
    worked = true;
  }
  while (bursts.try_begin(now)) {
    tracker_->announce(bursts.counted_from(bursts.begun() - 1));
  }
  bursts.watch_backlog(now);
  if (stopped_ && bursts.idle()) {
    tracker_->close();
  }
  return worked;
}

void Shuffle::take(const Arrival& arrival, Time now) {
  const bool outgoing = arrival.stream < pattern_.outgoing().size();
  if (!outgoing) {
    const Bytes payload = inbox_.take(arrival.stream, arrival.bytes);
    bytes_received_ += payload;
    bytes_measured_ += window_.contains(now) ? payload : 0;
    goodput_bytes_ += goodput_window_.contains(now) ? payload : 0;
  } else if (!outbox_.take_replies(arrival.stream, arrival.bytes, now)) {
    fail_peer(arrival.stream, "confirmed a block that was never sent; the path damages data");
  }
  if (!arrival.closed) {
    return;
  }
  if (outgoing ? !outbox_.closing() : !inbox_.is_between_parts(arrival.stream)) {
    fail_peer(arrival.stream, "closed a connection in mid-burst; check that host");
  }
  ++closed_by_peers_;
  if (!outgoing) {
    engine_->close(arrival.stream);
  }
}

void Shuffle::fail_peer(std::size_t stream, std::string_view deed) const {
  const std::size_t outgoing = pattern_.outgoing().size();
  const StreamKey& key =
      stream < outgoing ? pattern_.outgoing()[stream] : pattern_.incoming()[stream - outgoing];
  fail("{} {}", assignment_.rank_names.at(key.peer), deed);
}

Wakeup Shuffle::wakeup() const {
  const Wakeup engine = engine_->wakeup();
  // Another thread's news wakes no descriptor.
  const bool follows_thread = tracker_->threads() > 1 || (bursts_ && bursts_->awaits_step_events());
  return {follows_thread ? -1 : engine.descriptor,
          std::min({engine.at, bursts_ ? bursts_->next_begin() : kNever, outbox_.wake_at(),
                    window_passed_ ? kNever : window_.end})};
}

WorkloadState Shuffle::state() const {
  if (outbox_.closing() && closed_by_peers_ == pattern_.stream_count()) {
    return WorkloadState::drained;
  }
  if (window_passed_ && (!bursts_ || bursts_->settled())) {
    return WorkloadState::settled;
  }
  return engine_->connected() ? WorkloadState::connected : WorkloadState::connecting;
}

RankResult Shuffle::result() const {
  RankResult result = bursts_ ? bursts_->result() : RankResult{};
  outbox_.count(result);
  result.counters.bytes_received = static_cast<std::int64_t>(bytes_received_);
  result.counters.bytes_measured = static_cast<std::int64_t>(bytes_measured_);
  result.counters.goodput_bytes = static_cast<std::int64_t>(goodput_bytes_);
  result.counters.goodput_ns = (goodput_window_.end - goodput_window_.begin).count();
  engine_->count(result);
  return result;
}

}  // namespace crosstalk::etl
