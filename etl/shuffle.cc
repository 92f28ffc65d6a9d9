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
      sender_(assignment_, pattern_, *engine_, *tracker_),
      receiver_(assignment_, pattern_, *engine_) {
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
  const PollResult polled = engine_->poll(now);
  if (!polled.received.empty()) {
    now = clock_();
  }
  for (const ReceiveEvent& event : polled.received) {
    on_receive(event, now);
  }
  window_passed_ = now >= window_.end;
  const bool finished = bursts_ && run_bursts(*bursts_, now);
  const bool sent = sender_.poll(now);
  const bool requested = receiver_.request_blocks();
  return polled.worked || finished || sent || requested;
}

bool Shuffle::run_bursts(BurstQueue& bursts, Time now) {
  bool worked = false;
  while (const auto confirmed = tracker_->confirmed_at(bursts.finished())) {
    bursts.finish_oldest(*confirmed);
    worked = true;
  }
  while (bursts.try_begin(now)) {
    tracker_->announce(bursts.measured_from(bursts.begun() - 1));
  }
  bursts.track_backlog(now);
  if (stopped_ && bursts.idle()) {
    tracker_->close();
  }
  return worked;
}

void Shuffle::on_receive(const ReceiveEvent& event, Time now) {
  const bool outgoing = event.stream < pattern_.outgoing().size();
  if (!outgoing) {
    const Bytes payload = receiver_.on_data(event.stream, event.bytes);
    bytes_received_ += payload;
    bytes_measured_ += window_.contains(now) ? payload : 0;
    goodput_bytes_ += goodput_window_.contains(now) ? payload : 0;
  } else if (!sender_.on_replies(event.stream, event.bytes, now)) {
    fail_peer(
        event.stream,
        "confirmed a block that was never sent; check the path to that host for data corruption");
  }
  if (!event.closed) {
    return;
  }
  if (outgoing ? !sender_.closing() : !receiver_.is_between_parts(event.stream)) {
    fail_peer(event.stream, "closed a connection in mid-burst; check that host");
  }
  ++closed_by_peers_;
  if (!outgoing) {
    engine_->close(event.stream);
  }
}

void Shuffle::fail_peer(std::size_t stream, std::string_view problem) const {
  const std::size_t outgoing = pattern_.outgoing().size();
  const StreamKey& key =
      stream < outgoing ? pattern_.outgoing()[stream] : pattern_.incoming()[stream - outgoing];
  fail("{} {}", assignment_.rank_names.at(key.peer), problem);
}

Wakeup Shuffle::wakeup() const {
  const Wakeup engine = engine_->wakeup();
  // Progress on another thread does not make the descriptor readable, so it cannot be waited on.
  const bool depends_on_other_threads =
      tracker_->threads() > 1 || (bursts_ && bursts_->awaits_step_events());
  return {depends_on_other_threads ? -1 : engine.descriptor,
          std::min({engine.at, bursts_ ? bursts_->next_begin() : kNever, sender_.wake_at(),
                    window_passed_ ? kNever : window_.end})};
}

WorkloadState Shuffle::state() const {
  if (sender_.closing() && closed_by_peers_ == pattern_.stream_count()) {
    return WorkloadState::drained;
  }
  if (window_passed_ && (!bursts_ || bursts_->settled())) {
    return WorkloadState::settled;
  }
  return engine_->connected() ? WorkloadState::connected : WorkloadState::connecting;
}

RankResult Shuffle::result() const {
  RankResult result = bursts_ ? bursts_->result() : RankResult{};
  sender_.add_results(result);
  result.counters.bytes_received = static_cast<std::int64_t>(bytes_received_);
  result.counters.bytes_measured = static_cast<std::int64_t>(bytes_measured_);
  result.counters.goodput_bytes = static_cast<std::int64_t>(goodput_bytes_);
  result.counters.goodput_ns = (goodput_window_.end - goodput_window_.begin).count();
  engine_->add_results(result);
  return result;
}

}  // namespace crosstalk::etl
