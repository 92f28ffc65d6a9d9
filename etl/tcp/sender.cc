#include "etl/tcp/sender.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

constexpr int kDuplicateThreshold = 3;

// Linux's pacing, as under the fq queueing discipline.
constexpr double kSlowStartGain = 2;
constexpr double kSteadyGain = 1.2;
constexpr Position kUnpacedSegments = 10;
constexpr Position kMinBatchSegments = 2;
constexpr Position kLargestBatch = 65535 - 20 - 60;  // An IP packet, less the longest headers.
constexpr double kNanosPerBatch = 1e6;
constexpr Nanos kRoundTripPerHalving = 512us;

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

Position Sender::usable_window() const {
  const Position window =
      reducing() ? recovery_window_ : static_cast<Position>(window_.segments()) * segment_size_;
  return window - flights_.in_flight();
}

double Sender::pacing_rate() const {
  const double gain = window_.segments() < window_.threshold() / 2 ? kSlowStartGain : kSteadyGain;
  const double window =
      std::max(window_.segments() * segment_size_, static_cast<double>(flights_.in_flight()));
  return gain * window / static_cast<double>(std::max(round_trip_.smoothed(), Nanos{1}).count());
}

// A millisecond's worth; and more for a peer that is near, where a burst does little harm.
Position Sender::largest_batch() const {
  const auto halvings = std::min<std::int64_t>(round_trip_.minimum() / kRoundTripPerHalving, 32);
  if (halvings == 0) {
    return kLargestBatch;
  }
  const auto paced = static_cast<Position>(pacing_rate() * kNanosPerBatch);
  return std::clamp(paced + (kLargestBatch >> halvings), kMinBatchSegments * segment_size_,
                    kLargestBatch);
}

void Sender::pace(Position bytes, Time now) {
  if (next_ <= kUnpacedSegments * segment_size_) {
    return;
  }
  const Nanos takes{static_cast<std::int64_t>(static_cast<double>(bytes) / pacing_rate())};
  // A late start is made up for, in part.
  paced_until_ = std::max(paced_until_, now - takes / 2) + takes;
}

Time Sender::next_sending() const {
  const bool repeats = !flights_.lost().empty();
  if (tail_probe_due_ || window_probe_due_ || (repeats && must_repeat_)) {
    return Time::min();
  }
  return (repeats || next_ < end_) && usable_window() > 0 ? paced_until_ : kNever;
}

std::optional<Range> Sender::take(Position piece, Position max_pieces, Time now) {
  if (std::exchange(tail_probe_due_, false) && acknowledged_ < next_) {
    // RFC 8985, section 7.3: new data if there is any, or else the last segment again.
    const auto fresh = take_new(piece, piece, now);
    tail_probe_at_ = kNever;
    const Range last{std::max(acknowledged_, next_ - piece), next_};
    sent_ += fresh ? 0 : last.size();
    return fresh.value_or(last);
  }
  const bool repeats = !flights_.lost().empty();
  if (!repeats && next_ == end_) {
    return std::nullopt;
  }
  if (!repeats && acknowledged_ == next_ && last_sent_at_ != kNever) {
    window_.on_restart(now - std::exchange(last_sent_at_, now), round_trip_.timeout(0));
  }
  const bool forced = repeats && std::exchange(must_repeat_, false);
  const Position usable = usable_window();
  if (!forced && (usable <= 0 || now < paced_until_)) {
    return std::nullopt;
  }
  const Position batch = std::min({max_pieces * piece, largest_batch(), usable + piece - 1});
  const Position size = std::max(piece, batch - batch % piece);
  if (!repeats) {
    return take_new(piece, size, now);
  }
  if (!first_repeat_timestamp_) {
    first_repeat_timestamp_ = timestamp_of(now);
  }
  const Range lost = flights_.lost().ranges().front();
  return note_sent({lost.begin, std::min(lost.end, lost.begin + size)}, now);
}

std::optional<Range> Sender::take_new(Position piece, Position room, Time now) {
  Range allowed{next_, std::min(end_, next_ + room)};
  const bool idle = acknowledged_ == next_;
  if (allowed.end > window_end_) {
    // A sliver of window is left to grow, unless nothing in flight could make it.
    allowed.end = window_end_ - (idle ? 0 : (window_end_ - next_) % piece);
    if (allowed.empty() && timeout_at_ == kNever) {
      timeout_at_ = now + round_trip_.timeout(backoffs_);  // To probe the closed window.
    }
  }
  if (allowed.empty()) {
    return std::nullopt;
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
  pace(range.size(), now);
  last_sent_at_ = now;
  sent_ += range.size();
  sent_in_recovery_ += range.size();
  if (flights_.in_flight() >= max_in_flight_ || acknowledged_ >= max_in_flight_until_) {
    max_in_flight_ = flights_.in_flight();
    max_in_flight_until_ = next_;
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
  // The peer echoes a mark until it hears of the reduction, which follows all that was then sent.
  if (acknowledged_ >=
      recovery_end_ + (mode_ == Mode::heeding_mark && next_ > recovery_end_ ? 1 : 0)) {
    mode_ = Mode::open;
  }
  window_.observe({.acknowledged = acknowledged_,
                   .next = next_,
                   .delivered = delivery.bytes,
                   .marked = acknowledgement.echoes_mark,
                   .round_trip = delivery.round_trip},
                  round_trip_.minimum(), now);
  if (acknowledgement.echoes_mark && mode_ == Mode::open && acknowledged_ > recovery_end_) {
    window_.on_mark();
    before_recovery_.reset();
    begin_reduction(Mode::heeding_mark);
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
  const bool third = duplicate && duplicates_ == kDuplicateThreshold && !recovering();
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
  window_ = *saved;
  if (mode_ == Mode::timeout_recovery) {
    flights_.unmark_lost(now);
  }
  mode_ = Mode::open;
  const std::uint32_t waited = timestamp_of(now) - *acknowledgement.echo;
  round_trip_.sample(std::min<Nanos>(waited * 1ms, 60s));  // RFC 4015: learn how slow it was.
}

void Sender::detect_loss(Time now) {
  loss_check_at_ = selective_ ? flights_.detect_loss(now, round_trip_) : kNever;
  if (!recovering() && !flights_.lost().empty()) {
    begin_recovery(Mode::fast_recovery);
  }
}

void Sender::begin_reduction(Mode mode) {
  mode_ = mode;
  reduced_ = true;
  recovery_end_ = next_;
  flight_at_loss_ = std::max<Position>(next_ - acknowledged_, 1);
  delivered_in_recovery_ = 0;
  sent_in_recovery_ = 0;
  recovery_window_ = 0;
}

void Sender::begin_recovery(Mode mode) {
  if (mode_ == Mode::open) {
    before_recovery_ = window_;
    first_repeat_timestamp_.reset();
    window_.on_loss();
  }
  begin_reduction(mode);
  must_repeat_ = true;
  tail_probe_at_ = kNever;
}

void Sender::adjust_window(Position delivered, Time now) {
  const double size = segment_size_;
  if (!reducing()) {
    const double used = static_cast<double>(max_in_flight_) / size;
    const bool limited = window_.segments() < (window_.in_slow_start() ? 2 * used : used + 1);
    if (delivered > 0 && limited) {
      window_.grow(static_cast<double>(delivered) / size, round_trip_.minimum(), now);
    }
    return;
  }
  delivered_in_recovery_ += delivered;
  const auto target = static_cast<Position>(window_.threshold() * size);
  const Position in_flight = flights_.in_flight();
  const Position allowance =
      in_flight > target
          ? delivered_in_recovery_ * target / flight_at_loss_ - sent_in_recovery_
          : std::min(
                target - in_flight,
                std::max(delivered_in_recovery_ - sent_in_recovery_, delivered) + segment_size_);
  // With nothing in flight, no acknowledgement would come to open it.
  recovery_window_ = std::max<Position>(in_flight + allowance, 1);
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
  window_.on_timeout();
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
  if (!recovering() && selective_ && round_trip_.known()) {
    // RFC 8985, section 7.2. The acknowledgement of a lone segment may be delayed.
    const bool lone = next_ - acknowledged_ <= segment_size_;
    const Nanos slack = lone ? RoundTrip::kMinTimeout : 2ms;
    tail_probe_at_ = std::min(now + 2 * round_trip_.smoothed() + slack, timeout_at_);
  }
}

}  // namespace crosstalk::etl::tcp
