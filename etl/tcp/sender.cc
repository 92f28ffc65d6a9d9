#include "etl/tcp/sender.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

constexpr int kDuplicateThreshold = 3;

}  // namespace

void Sender::open(std::uint32_t segment_size, bool selective, Position window,
                  std::optional<Nanos> handshake) {
  segment_size_ = segment_size;
  selective_ = selective;
  window_end_ = acknowledged_ + window;
  if (handshake) {
    round_trip_.sample(*handshake);
  }
}

void Sender::close() {
  if (!closed_) {
    closed_ = true;
    ++end_;
  }
}

bool Sender::window_allows_more() const {
  if (mode_ == Mode::fast_recovery) {
    return flights_.in_flight() < recovery_window_;
  }
  return flights_.in_flight() < static_cast<Position>(cubic_.window()) * segment_size_;
}

std::optional<Range> Sender::take(Position room, Time now) {
  if (std::exchange(tail_probe_due_, false) && acknowledged_ < next_) {
    // RFC 8985, section 7.3: new data if there is any, or else the last segment again.
    const auto fresh = take_new(room, now);
    tail_probe_at_ = kNever;
    return fresh.value_or(Range{std::max(acknowledged_, next_ - room), next_});
  }
  if (flights_.lost().empty()) {
    return window_allows_more() ? take_new(room, now) : std::nullopt;
  }
  if (!std::exchange(must_repeat_, false) && !window_allows_more()) {
    return std::nullopt;
  }
  if (!first_repeat_timestamp_) {
    first_repeat_timestamp_ = timestamp_of(now);
  }
  const Range lost = flights_.lost().ranges().front();
  return note_sent({lost.begin, std::min(lost.end, lost.begin + room)}, now);
}

std::optional<Range> Sender::take_new(Position room, Time now) {
  const Range wanted{next_, std::min(end_, next_ + room)};
  const Range allowed{next_, std::min(wanted.end, window_end_)};
  const bool idle = acknowledged_ == next_;
  if (allowed.empty() && !wanted.empty() && timeout_at_ == kNever) {
    timeout_at_ = now + round_trip_.timeout(backoffs_);  // To probe the closed window.
  }
  // A sliver of window is left to grow, unless nothing in flight could make it.
  if (allowed.empty() || (allowed != wanted && !idle)) {
    return std::nullopt;
  }
  if (idle && last_sent_at_ != kNever) {
    cubic_.on_restart(now - last_sent_at_, round_trip_.timeout(0));
  }
  next_ = allowed.end;
  note_sent(allowed, now);
  if (idle) {
    restart_timers(now);
  }
  return allowed;
}

Range Sender::note_sent(Range range, Time now) {
  flights_.on_sent(range, now, round_trip_);
  last_sent_at_ = now;
  sent_in_recovery_ += range.size();
  if (flights_.in_flight() >= most_in_flight_ || acknowledged_ >= most_in_flight_until_) {
    most_in_flight_ = flights_.in_flight();
    most_in_flight_until_ = next_;
  }
  return range;
}

void Sender::on_acknowledgement(const Acknowledgement& acknowledgement, Time now) {
  if (acknowledgement.cumulative < acknowledged_) {
    return;
  }
  const bool advanced = acknowledgement.cumulative > acknowledged_;
  Flights::Delivery delivery;
  if (advanced) {
    flights_.on_delivered({acknowledged_, acknowledgement.cumulative}, now, round_trip_, delivery);
    acknowledged_ = acknowledgement.cumulative;
    undo_if_spurious(acknowledgement, now);
  }
  for (const Range& block : acknowledgement.selective) {
    if (block.begin > acknowledged_ && block.end <= next_) {
      flights_.on_delivered(block, now, round_trip_, delivery);
    }
  }
  if (delivery.round_trip) {
    round_trip_.sample(*delivery.round_trip);
  }
  if (acknowledged_ >= recovery_end_) {
    mode_ = Mode::open;
  }
  if (!selective_) {
    infer_loss_without_sack(acknowledgement, advanced);
  }
  window_end_ = acknowledged_ + acknowledgement.window;
  detect_loss(now);
  adjust_window(delivery.bytes, now);

  // A peer that answers with a closed window is alive.
  if (advanced || acknowledgement.window == 0) {
    backoffs_ = 0;
  }
  if (advanced) {
    restart_timers(now);
  }
}

// RFC 6582.
void Sender::infer_loss_without_sack(const Acknowledgement& acknowledgement, bool advanced) {
  const bool duplicate = !advanced && acknowledgement.bare && acknowledged_ < next_ &&
                         acknowledged_ + acknowledgement.window == window_end_;
  duplicates_ = advanced ? 0 : duplicates_ + (duplicate ? 1 : 0);
  const bool third = duplicate && duplicates_ == kDuplicateThreshold && mode_ == Mode::open;
  if (third || (advanced && mode_ == Mode::fast_recovery)) {
    flights_.mark_lost(first_segment());
    must_repeat_ = true;
  }
}

void Sender::undo_if_spurious(const Acknowledgement& acknowledgement, Time now) {
  const auto saved = std::exchange(before_recovery_, std::nullopt);
  if (!saved || !acknowledgement.echo || !first_repeat_timestamp_ ||
      static_cast<std::int32_t>(*acknowledgement.echo - *first_repeat_timestamp_) >= 0) {
    return;
  }
  // It echoes a time before the repeat, so the original arrived.
  cubic_ = *saved;
  if (mode_ == Mode::timeout_recovery) {
    flights_.unmark_lost(now);
  }
  mode_ = Mode::open;
  const std::uint32_t waited = timestamp_of(now) - *acknowledgement.echo;
  round_trip_.sample(std::min<Nanos>(waited * 1ms, 60s));  // RFC 4015: learn how slow it was.
}

void Sender::detect_loss(Time now) {
  loss_check_at_ = selective_ ? flights_.detect_loss(now, round_trip_) : kNever;
  if (mode_ == Mode::open && !flights_.lost().empty()) {
    begin_recovery(Mode::fast_recovery);
  }
}

void Sender::begin_recovery(Mode mode) {
  if (mode_ == Mode::open) {
    before_recovery_ = cubic_;
    first_repeat_timestamp_.reset();
    cubic_.on_loss();
  }
  mode_ = mode;
  recovery_end_ = next_;
  must_repeat_ = true;
  tail_probe_at_ = kNever;
  flight_at_loss_ = next_ - acknowledged_;
  delivered_in_recovery_ = 0;
  sent_in_recovery_ = 0;
  recovery_window_ = 0;
}

void Sender::adjust_window(Position delivered, Time now) {
  const double size = segment_size_;
  if (mode_ != Mode::fast_recovery) {
    const double used = static_cast<double>(most_in_flight_) / size;
    const bool limited = cubic_.window() < (cubic_.in_slow_start() ? 2 * used : used + 1);
    if (delivered > 0 && limited) {
      cubic_.on_delivered(static_cast<double>(delivered) / size, round_trip_.smoothed(), now);
    }
    return;
  }
  delivered_in_recovery_ += delivered;
  const auto target = static_cast<Position>(cubic_.threshold() * size);
  const Position in_flight = flights_.in_flight();
  const Position allowance =
      in_flight > target
          ? delivered_in_recovery_ * target / flight_at_loss_ - sent_in_recovery_
          : std::min(
                target - in_flight,
                std::max(delivered_in_recovery_ - sent_in_recovery_, delivered) + segment_size_);
  recovery_window_ = in_flight + allowance;
}

void Sender::on_timer(Time now) {
  if (now >= loss_check_at_) {
    detect_loss(now);
    adjust_window(0, now);
  }
  if (now >= tail_probe_at_) {
    tail_probe_at_ = kNever;
    tail_probe_due_ = true;
    timeout_at_ = now + round_trip_.timeout(backoffs_);
  }
  if (now >= timeout_at_) {
    on_timeout(now);
  }
}

void Sender::on_timeout(Time now) {
  timeout_at_ = now + round_trip_.timeout(++backoffs_);
  if (acknowledged_ == next_) {
    window_probe_due_ = true;
    return;
  }
  begin_recovery(Mode::timeout_recovery);
  cubic_.on_timeout();
  flights_.mark_all_lost();
  if (!flights_.lost().containing(acknowledged_)) {
    flights_.mark_lost({acknowledged_, next_});  // The peer has dropped what it had reported.
  }
  loss_check_at_ = kNever;
}

void Sender::restart_timers(Time now) {
  tail_probe_at_ = kNever;
  if (acknowledged_ == next_) {
    timeout_at_ = kNever;
    return;
  }
  timeout_at_ = now + round_trip_.timeout(backoffs_);
  if (mode_ == Mode::open && selective_ && round_trip_.known()) {
    // RFC 8985, section 7.2. The acknowledgement of a lone segment may be delayed.
    const bool lone = next_ - acknowledged_ <= segment_size_;
    const Nanos slack = lone ? RoundTrip::kLeastTimeout : 2ms;
    tail_probe_at_ = std::min(now + 2 * round_trip_.smoothed() + slack, timeout_at_);
  }
}

}  // namespace crosstalk::etl::tcp
