#include "etl/tcp/sender.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

constexpr int kDuplicateAckThreshold = 3;

// Pacing follows Linux's under the fq queueing discipline.
constexpr double kSlowStartGain = 2;
constexpr double kSteadyGain = 1.2;
constexpr Position kUnpacedSegments = 10;
constexpr Position kMinBatchSegments = 2;
// The largest IP packet, minus the longest headers.
constexpr Position kMaxBatch = 65535 - 20 - 60;
constexpr double kNanosPerBatch = 1e6;
constexpr Nanos kRttPerHalving = 512us;

}  // namespace

void Sender::open(std::uint32_t segment_size, bool sack_enabled, Position window,
                  std::optional<Nanos> handshake_rtt) {
  segment_size_ = segment_size;
  sack_enabled_ = sack_enabled;
  window_end_ = acknowledged_ + window;
  if (handshake_rtt) {
    rtt_.sample(*handshake_rtt);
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
  return window - scoreboard_.in_flight();
}

double Sender::pacing_rate() const {
  const double gain = window_.segments() < window_.threshold() / 2 ? kSlowStartGain : kSteadyGain;
  const double window =
      std::max(window_.segments() * segment_size_, static_cast<double>(scoreboard_.in_flight()));
  return gain * window / static_cast<double>(std::max(rtt_.smoothed(), Nanos{1}).count());
}

// As in Linux's TSO sizing, a batch is 1 ms of data at the pacing rate. It is larger when the RTT
// is short, because a burst then does little harm.
Position Sender::max_batch() const {
  const auto halvings = std::min<std::int64_t>(rtt_.minimum() / kRttPerHalving, 32);
  if (halvings == 0) {
    return kMaxBatch;
  }
  const auto paced = static_cast<Position>(pacing_rate() * kNanosPerBatch);
  return std::clamp(paced + (kMaxBatch >> halvings), kMinBatchSegments * segment_size_, kMaxBatch);
}

void Sender::pace(Position bytes, Time now) {
  if (next_ <= kUnpacedSegments * segment_size_) {
    return;
  }
  const Nanos duration{static_cast<std::int64_t>(static_cast<double>(bytes) / pacing_rate())};
  // A late send may catch up by half of its own duration. Above 50 Gb/s that is less than the rest
  // between polls, so it may also catch up on one rest, and on as much again for the poll itself.
  const Nanos catch_up = std::max(duration / 2, 2 * kMinPollInterval);
  paced_until_ = std::max(paced_until_, now - catch_up) + duration;
}

Time Sender::next_sending() const {
  const bool has_lost = !scoreboard_.lost().empty();
  if (tail_probe_due_ || window_probe_due_ || (has_lost && force_retransmit_)) {
    return Time::min();
  }
  return (has_lost || next_ < end_) && usable_window() > 0 ? paced_until_ : kNever;
}

std::optional<Range> Sender::next_range(Position mss, Position max_segments, Time now) {
  if (std::exchange(tail_probe_due_, false) && acknowledged_ < next_) {
    // A tail loss probe (RFC 8985, section 7.3) sends new data if there is any, or else the last
    // segment.
    const auto new_data = next_new_range(mss, mss, now);
    tail_probe_at_ = kNever;
    const Range last{std::max(acknowledged_, next_ - mss), next_};
    sent_ += new_data ? 0 : last.size();
    return new_data.value_or(last);
  }
  const bool has_lost = !scoreboard_.lost().empty();
  if (!has_lost && next_ == end_) {
    return std::nullopt;
  }
  if (!has_lost && acknowledged_ == next_ && last_sent_at_ != kNever) {
    window_.on_restart(now - std::exchange(last_sent_at_, now), rtt_.timeout(0));
  }
  const bool forced = has_lost && std::exchange(force_retransmit_, false);
  const Position usable = usable_window();
  if (!forced && (usable <= 0 || now < paced_until_)) {
    return std::nullopt;
  }
  const Position batch = std::min({max_segments * mss, max_batch(), usable + mss - 1});
  const Position size = std::max(mss, batch - batch % mss);
  if (!has_lost) {
    return next_new_range(mss, size, now);
  }
  if (!first_retransmit_timestamp_) {
    first_retransmit_timestamp_ = timestamp_of(now);
  }
  const Range lost = scoreboard_.lost().ranges().front();
  return record_sent({lost.begin, std::min(lost.end, lost.begin + size)}, now);
}

std::optional<Range> Sender::next_new_range(Position mss, Position max_bytes, Time now) {
  Range allowed{next_, std::min(end_, next_ + max_bytes)};
  const bool idle = acknowledged_ == next_;
  if (allowed.end > window_end_) {
    // Send a partial segment only if nothing is in flight, since then no ACK will open the window.
    allowed.end = window_end_ - (idle ? 0 : (window_end_ - next_) % mss);
    if (allowed.empty() && timeout_at_ == kNever) {
      // The timer will probe the closed window.
      timeout_at_ = now + rtt_.timeout(backoffs_);
    }
  }
  if (allowed.empty()) {
    return std::nullopt;
  }
  next_ = allowed.end;
  record_sent(allowed, now);
  if (idle) {
    restart_timers(now);
  }
  return allowed;
}

Range Sender::record_sent(Range range, Time now) {
  scoreboard_.on_sent(range, now, rtt_);
  pace(range.size(), now);
  last_sent_at_ = now;
  sent_ += range.size();
  sent_in_recovery_ += range.size();
  if (scoreboard_.in_flight() >= max_in_flight_ || acknowledged_ >= max_in_flight_until_) {
    max_in_flight_ = scoreboard_.in_flight();
    max_in_flight_until_ = next_;
  }
  return range;
}

void Sender::on_acknowledgement(const Acknowledgement& acknowledgement, Time now) {
  if (acknowledgement.cumulative < acknowledged_) {
    return;
  }
  // With nothing outstanding, only the window can change. This is so for nearly all received data.
  if (acknowledged_ == next_ && mode_ == Mode::open && !acknowledgement.ece &&
      acknowledgement.window > 0) {
    window_end_ = acknowledged_ + acknowledgement.window;
    return;
  }
  const bool advanced = acknowledgement.cumulative > acknowledged_;
  Scoreboard::Delivery delivery;
  if (advanced) {
    scoreboard_.on_delivered({acknowledged_, acknowledgement.cumulative}, now, rtt_, delivery);
    acknowledged_ = acknowledgement.cumulative;
    undo_if_spurious(acknowledgement, now);
  }
  for (const Range& block : acknowledgement.sacks) {
    if (block.begin > acknowledged_ && block.end <= next_) {
      scoreboard_.on_delivered(block, now, rtt_, delivery);
    }
  }
  if (delivery.rtt) {
    rtt_.sample(*delivery.rtt);
  }
  // The peer sets ECE until it sees CWR, which is in the first data after `recovery_end_`. So an
  // ECN reduction lasts until that data is acknowledged too.
  if (acknowledged_ >=
      recovery_end_ + (mode_ == Mode::ecn_reduction && next_ > recovery_end_ ? 1 : 0)) {
    mode_ = Mode::open;
  }
  window_.observe({.acknowledged = acknowledged_,
                   .next = next_,
                   .delivered = delivery.bytes,
                   .marked = acknowledgement.ece,
                   .rtt = delivery.rtt},
                  rtt_.minimum(), now);
  if (acknowledgement.ece && mode_ == Mode::open && acknowledged_ > recovery_end_) {
    window_.on_mark();
    window_before_recovery_.reset();
    begin_reduction(Mode::ecn_reduction);
  }
  if (!sack_enabled_) {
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

// NewReno (RFC 6582): three duplicate ACKs, or a partial ACK during recovery, indicate a loss.
void Sender::infer_loss_without_sack(const Acknowledgement& acknowledgement, bool advanced) {
  const bool duplicate = !advanced && acknowledgement.pure && acknowledged_ < next_ &&
                         acknowledged_ + acknowledgement.window == window_end_;
  duplicate_acks_ = advanced ? 0 : duplicate_acks_ + (duplicate ? 1 : 0);
  const bool third = duplicate && duplicate_acks_ == kDuplicateAckThreshold && !recovering();
  if (third || (advanced && mode_ == Mode::fast_recovery)) {
    scoreboard_.mark_lost(first_segment());
    force_retransmit_ = true;
  }
}

void Sender::undo_if_spurious(const Acknowledgement& acknowledgement, Time now) {
  const auto saved = std::exchange(window_before_recovery_, std::nullopt);
  if (!saved || !acknowledgement.echo || !first_retransmit_timestamp_ ||
      static_cast<std::int32_t>(*acknowledgement.echo - *first_retransmit_timestamp_) >= 0) {
    return;
  }
  // The echoed timestamp is older than the retransmission, so the original arrived (RFC 3522).
  window_ = *saved;
  if (mode_ == Mode::timeout_recovery) {
    scoreboard_.unmark_lost(now);
  }
  mode_ = Mode::open;
  const std::uint32_t waited = timestamp_of(now) - *acknowledgement.echo;
  // RFC 4015: adapt the timeout to the delay.
  rtt_.sample(std::min<Nanos>(waited * 1ms, 60s));
}

void Sender::detect_loss(Time now) {
  loss_check_at_ = sack_enabled_ ? scoreboard_.detect_loss(now, rtt_) : kNever;
  if (!recovering() && !scoreboard_.lost().empty()) {
    begin_recovery(Mode::fast_recovery);
  }
}

void Sender::begin_reduction(Mode mode) {
  mode_ = mode;
  cwr_pending_ = true;
  recovery_end_ = next_;
  flight_at_loss_ = std::max<Position>(next_ - acknowledged_, 1);
  delivered_in_recovery_ = 0;
  sent_in_recovery_ = 0;
  recovery_window_ = 0;
}

void Sender::begin_recovery(Mode mode) {
  if (mode_ == Mode::open) {
    window_before_recovery_ = window_;
    first_retransmit_timestamp_.reset();
    window_.on_loss();
  }
  begin_reduction(mode);
  force_retransmit_ = true;
  tail_probe_at_ = kNever;
}

void Sender::adjust_window(Position delivered, Time now) {
  const double size = segment_size_;
  if (!reducing()) {
    const double used = static_cast<double>(max_in_flight_) / size;
    const bool window_limited =
        window_.segments() < (window_.in_slow_start() ? 2 * used : used + 1);
    if (delivered > 0 && window_limited) {
      window_.grow(static_cast<double>(delivered) / size, rtt_.minimum(), now);
    }
    return;
  }
  // Proportional rate reduction (RFC 6937).
  delivered_in_recovery_ += delivered;
  const auto target = static_cast<Position>(window_.threshold() * size);
  const Position in_flight = scoreboard_.in_flight();
  const Position allowance =
      in_flight > target
          ? delivered_in_recovery_ * target / flight_at_loss_ - sent_in_recovery_
          : std::min(
                target - in_flight,
                std::max(delivered_in_recovery_ - sent_in_recovery_, delivered) + segment_size_);
  // Always allow some data. With nothing in flight, no ACK would arrive to open the window.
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
    timeout_at_ = now + rtt_.timeout(backoffs_);
  }
  if (now >= timeout_at_) {
    on_timeout(now);
  }
}

void Sender::on_timeout(Time now) {
  timeout_at_ = now + rtt_.timeout(++backoffs_);
  if (acknowledged_ == next_) {
    window_probe_due_ = true;
    return;
  }
  begin_recovery(Mode::timeout_recovery);
  window_.on_timeout();
  scoreboard_.mark_all_lost();
  if (!scoreboard_.lost().containing(acknowledged_)) {
    // The peer has discarded data that it had reported by SACK.
    scoreboard_.mark_lost({acknowledged_, next_});
  }
  loss_check_at_ = kNever;
}

void Sender::restart_timers(Time now) {
  tail_probe_at_ = kNever;
  if (acknowledged_ == next_) {
    timeout_at_ = kNever;
    return;
  }
  timeout_at_ = now + rtt_.timeout(backoffs_);
  if (!recovering() && sack_enabled_ && rtt_.known()) {
    // RFC 8985, section 7.2. The ACK for a single segment may be delayed.
    const bool single_segment = next_ - acknowledged_ <= segment_size_;
    const Nanos slack = single_segment ? RttEstimator::kMinTimeout : 2ms;
    tail_probe_at_ = std::min(now + 2 * rtt_.smoothed() + slack, timeout_at_);
  }
}

}  // namespace crosstalk::etl::tcp
