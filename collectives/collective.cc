#include "collectives/collective.h"

#include "collectives/ring.h"

namespace crosstalk::collectives {
namespace {

std::uint32_t rank_count(const Assignment& assignment) {
  return static_cast<std::uint32_t>(assignment.workload.ranks.size());
}

}  // namespace

Schedule schedule_of(const Assignment& assignment) {
  const auto& spec = std::get<CollectiveSpec>(assignment.workload.spec);
  return ring_all_reduce(assignment.rank, rank_count(assignment), spec.size, spec.channels);
}

Collective::Collective(const Assignment& assignment, Schedule schedule,
                       std::unique_ptr<Transport> transport, ClockReader clock)
    : transport_(std::move(transport)),
      executor_(std::move(schedule), *transport_,
                Payload(assignment.rank, rank_count(assignment), assignment.seed)),
      clock_(std::move(clock)),
      samples_(assignment.seed),
      leads_(assignment.rank == 0),
      always_reduce_(std::get<CollectiveSpec>(assignment.workload.spec).always_reduce) {}

void Collective::start(const Window& window) {
  window_ = window;
  transport_->time_messages(window);
}

void Collective::stop(Time now) {
  if (activity_ == Activity::iterating) {
    heed(executor_.notices());
    // A ring stuck in its warm-up is a result too.
    if (part_ == Part::measured || part_ == Part::warmup) {
      record(now, false);
    }
  } else if (window_.start == kNever) {
    activity_ = Activity::over;
  }
  stopped_ = true;
}

bool Collective::poll(Time now) {
  bool moved = transport_->poll();
  if (activity_ == Activity::waiting && now >= window_.start) {
    activity_ = Activity::iterating;
    begin_iteration(now);
  }
  if (activity_ == Activity::iterating && executor_.advance(now)) {
    moved = true;
    if (executor_.finished()) {
      end_iteration(clock_());
    }
  }
  return moved;
}

void Collective::begin_iteration(Time now) {
  iteration_began_ = now;
  executor_.begin(iterations_begun_++, sums(), leads_ ? announcements(now) : 0);
}

Notices Collective::announcements(Time now) const {
  if (stopped_) {
    return kLastIteration;
  }
  // Even past the window's end: a phase without a sample would hide the slowest rounds.
  if (part_ == Part::warmup && now >= window_.begin) {
    return kFirstMeasured;
  }
  return part_ == Part::measured && now >= window_.end ? kFirstUnmeasured : 0;
}

void Collective::heed(Notices notices) {
  if ((notices & kFirstMeasured) != 0) {
    part_ = Part::measured;
  }
  if ((notices & kFirstUnmeasured) != 0) {
    part_ = Part::closing;
  }
}

void Collective::end_iteration(Time now) {
  verified_ += sums() ? 1 : 0;
  const Notices notices = executor_.notices();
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
    activity_ = Activity::over;
  } else {
    begin_iteration(now);
  }
}

void Collective::record(Time now, bool finished) {
  samples_.record({.index = iterations_begun_ - 1,
                   .began = iteration_began_ - window_.begin,
                   .duration = now - iteration_began_,
                   .finished = finished});
}

Wakeup Collective::wakeup() const {
  return {transport_->descriptor(), activity_ == Activity::waiting ? window_.start : kNever};
}

Stage Collective::stage() const {
  if (activity_ == Activity::over && transport_->all_sent()) {
    return Stage::drained;
  }
  if (part_ == Part::trailing) {
    return Stage::settled;
  }
  return transport_->connected() ? Stage::connected : Stage::connecting;
}

RankResult Collective::result() const {
  RankResult result = samples_.result();
  result.counters.started = iterations_begun_;
  result.counters.bytes_sent = static_cast<std::int64_t>(executor_.bytes_sent());
  result.counters.bytes_received = static_cast<std::int64_t>(executor_.bytes_received());
  result.counters.verified = verified_;
  result.counters.wrong = executor_.wrong();
  result.completions = transport_->message_times();
  return result;
}

}  // namespace crosstalk::collectives
