#include "etl/tcp/connection.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

// A round trip of 50 us holds 5 MB at 800 Gb/s. The rest allows for the time that data and ACKs
// wait in the transmit rings.
constexpr Position kReceiveWindow = 16 * kMiB;
constexpr std::uint8_t kWindowScale = 9;
constexpr Position kUnscaledWindow = 65535;
constexpr std::uint8_t kMaxWindowScale = 14;

constexpr std::uint16_t kDefaultMss = 536;
constexpr std::uint16_t kMinMss = 88;  // Leaves room for data beside every option.

// These are Linux's defaults.
constexpr int kMaxSyns = 7;
constexpr int kMaxTimeouts = 15;

}  // namespace

Connection::Connection(const Settings& settings, State state)
    : state_(state),
      mss_(settings.mss),
      dctcp_(settings.congestion == Congestion::dctcp),
      send_space_(settings.initial_sequence),
      sender_(settings.congestion, settings.memory),
      receiver_(settings.memory),
      ecn_echo_(settings.congestion),
      ecn_(settings.requests_ecn || dctcp_) {}

Connection Connection::active_open(const Settings& settings) { return {settings, State::syn_sent}; }

Connection Connection::passive_open(const Settings& settings, const Segment& syn) {
  Connection connection(settings, State::syn_received);
  connection.negotiate(syn);
  return connection;
}

void Connection::negotiate(const Segment& syn) {
  receive_space_ = SequenceSpace(syn.sequence);
  peer_mss_ = std::max(syn.mss.value_or(kDefaultMss), kMinMss);
  window_scaling_ = syn.window_scale.has_value();
  peer_scale_ = std::min(syn.window_scale.value_or(0), kMaxWindowScale);
  sack_enabled_ = syn.sack_permitted;
  timestamps_ = syn.timestamps.has_value();
  const Flags offer = syn.flags & (kEce | kCwr);
  ecn_ = state_ == State::syn_sent ? ecn_ && offer == kEce : offer == (kEce | kCwr);
  recent_timestamp_ = syn.timestamps.value_or(Timestamps{}).value;
}

void Connection::become_open(Position window, Time now) {
  state_ = State::open;
  sender_.open(std::min(mss_, peer_mss_) - (timestamps_ ? kTimestampsBytes : 0), sack_enabled_,
               window, syns_sent_ == 1 ? std::optional(now - syn_sent_at_) : std::nullopt);
}

void Connection::write(const Greeting& greeting) {
  greeting_ = greeting;
  write(greeting.size());
}

void Connection::abort() {
  if (state_ == State::syn_received || state_ == State::open) {
    reset_due_ = send_space_.wrap(sender_.next());
  }
  if (state_ < State::finished) {
    state_ = State::aborted;
  }
}

Position Connection::window() const { return window_scaling_ ? kReceiveWindow : kUnscaledWindow; }

void Connection::on_segment(const Segment& segment, Time now) {
  if (failed()) {
    return;
  }
  if (state_ == State::syn_sent) {
    on_segment_in_syn_sent(segment, now);
    return;
  }
  const Position begin = receive_space_.unwrap(segment.sequence, receiver_.next());
  if (!is_acceptable(segment, {begin, begin + segment.length()}) ||
      !process_acknowledgement(segment, now)) {
    return;
  }
  if (segment.timestamps && begin <= last_acknowledged_) {
    recent_timestamp_ = segment.timestamps->value;
  }
  if (segment.length() > 0) {
    process_data(segment, begin, now);
  }
  if (sender_.finished() && receiver_.finished()) {
    state_ = State::finished;
  }
}

void Connection::process_data(const Segment& segment, Position begin, Time now) {
  const bool ack_pending = receiver_.acknowledge_at() != kNever;
  const bool ack_at_once =
      ecn_ &&
      ecn_echo_.on_data(segment, ack_pending ? std::optional(receiver_.next()) : std::nullopt);
  receiver_.on_data({begin, begin + segment.payload_size}, segment.payload, segment.has(kFin), now);
  // A payload this large is several segments that were merged on reception.
  if (ack_at_once || segment.payload_size > sender_.segment_size()) {
    receiver_.acknowledge_now();
  }
}

// RFC 9293, section 3.10.7.3.
void Connection::on_segment_in_syn_sent(const Segment& segment, Time now) {
  if (!segment.has(kAck)) {
    return;
  }
  if (segment.acknowledgement != send_space_.wrap(1)) {
    // It belongs to an earlier connection on these ports. A reset clears that, so the SYN can
    // succeed.
    if (!segment.has(kRst)) {
      reset_due_ = segment.acknowledgement;
    }
  } else if (segment.has(kRst)) {
    state_ = State::refused;
  } else if (segment.has(kSyn)) {
    negotiate(segment);
    become_open(segment.window, now);
    receiver_.acknowledge_now();
  }
}

// RFC 9293, section 3.10.7.4, steps one to four, with the challenge ACKs of RFC 5961 and the
// protection against old duplicates (PAWS) of RFC 7323.
bool Connection::is_acceptable(const Segment& segment, Range range) {
  const Position expected = receiver_.next();
  if (segment.has(kRst)) {
    if (range.begin == expected && state_ != State::finished) {
      // After both FINs, a reset only says that the peer has already forgotten the connection.
      const bool closing = receiver_.finished() && sender_.is_fin(sender_.acknowledged());
      state_ = closing ? State::finished : State::reset;
    } else if (range.begin > expected && range.begin < expected + window()) {
      receiver_.acknowledge_now();
    }
    return false;
  }
  if (state_ == State::syn_received && segment.has(kSyn) && range.begin == 0) {
    syn_due_ = true;
    return false;
  }
  const bool stale = timestamps_ && segment.timestamps &&
                     static_cast<std::int32_t>(segment.timestamps->value - recent_timestamp_) < 0;
  const bool in_window = range.begin < expected + window() &&
                         (range.empty() ? range.begin >= expected : range.end > expected);
  if (segment.has(kSyn) || stale || !in_window) {
    // Answering a pure ACK that was only reordered could start an endless exchange of ACKs.
    const bool window_probe = !stale && range.begin == expected - 1;
    if (!range.empty() || window_probe) {
      receiver_.acknowledge_now();
    }
    return false;
  }
  return segment.has(kAck);
}

// RFC 9293, section 3.10.7.4, step five. Returns false if the segment must be dropped.
bool Connection::process_acknowledgement(const Segment& segment, Time now) {
  const Position reference = sender_.acknowledged();
  Acknowledgement acknowledgement{
      .cumulative = send_space_.unwrap(segment.acknowledgement, reference),
      .window = Position{segment.window} << peer_scale_,
      .pure = segment.length() == 0,
      .ece = ecn_ && segment.has(kEce)};
  if (state_ == State::syn_received) {
    if (acknowledgement.cumulative != 1) {
      reset_due_ = segment.acknowledgement;
      return false;
    }
    become_open(acknowledgement.window, now);
  }
  if (acknowledgement.cumulative > sender_.next()) {
    receiver_.acknowledge_now();
    return false;
  }
  for (const SackBlock& block : segment.sacks) {
    acknowledgement.sacks.push_back(
        {send_space_.unwrap(block.begin, reference), send_space_.unwrap(block.end, reference)});
  }
  if (segment.timestamps) {
    acknowledgement.echo = segment.timestamps->echo;
  }
  sender_.on_acknowledgement(acknowledgement, now);
  return true;
}

Time Connection::next_timer() const {
  if (in_handshake()) {
    return syn_due_ ? kNever : syn_sent_at_ + RttEstimator().timeout(syns_sent_ - 1);
  }
  return state_ == State::open ? std::min(sender_.next_timer(), receiver_.acknowledge_at())
                               : kNever;
}

void Connection::on_timer(Time now) {
  if (in_handshake() && now >= next_timer()) {
    syn_due_ = true;
    state_ = syns_sent_ < kMaxSyns ? state_ : State::timed_out;
  } else if (state_ == State::open) {
    sender_.on_timer(now);
    state_ = sender_.timeouts_in_a_row() <= kMaxTimeouts ? state_ : State::timed_out;
  }
}

Time Connection::next_sending() const {
  if (reset_due_ || (in_handshake() && syn_due_)) {
    return Time::min();
  }
  if (failed() || in_handshake()) {
    return kNever;
  }
  return receiver_.acknowledge_at() == Time::min() ? Time::min() : sender_.next_sending();
}

std::optional<Segment> Connection::next_segment(std::size_t max_frames, Time now) {
  if (const auto sequence = std::exchange(reset_due_, std::nullopt)) {
    return Segment{.sequence = *sequence, .flags = kRst};
  }
  if (failed() || (in_handshake() && !syn_due_)) {
    return std::nullopt;
  }
  if (in_handshake()) {
    return make_syn(now);
  }
  Segment segment = make_acknowledgement(now);
  // DCTCP first acknowledges the data that arrived before the marking changed, with the old ECE
  // flag.
  if (const auto pending_ack = ecn_echo_.take_pending_ack()) {
    segment.acknowledgement = receive_space_.wrap(*pending_ack);
    segment.flags ^= kEce;
    segment.sacks.clear();
    return segment;
  }
  segment.gso_size = sender_.segment_size() - sack_bytes(segment.sacks.size());
  // The greeting and the CWR flag must appear in one frame only. They are sent without TSO, because
  // NICs differ in what they copy into each frame.
  const bool single_frame =
      sender_.acknowledged() <= std::ssize(greeting_) || (ecn_ && sender_.cwr_pending());
  const Position unsent = sender_.next();
  if (const auto range = sender_.next_range(
          segment.gso_size, single_frame ? 1 : static_cast<Position>(max_frames), now)) {
    fill_payload(segment, *range, range->begin >= unsent);
  } else if (sender_.take_window_probe()) {
    // An old sequence number makes the peer answer.
    segment.sequence = send_space_.wrap(sender_.acknowledged() - 1);
  } else if (now < receiver_.acknowledge_at()) {
    return std::nullopt;
  }
  receiver_.on_acknowledgement_sent();
  last_acknowledged_ = receiver_.next();
  return segment;
}

Segment Connection::make_syn(Time now) {
  syn_due_ = false;
  ++syns_sent_;
  syn_sent_at_ = now;
  Segment syn{.sequence = send_space_.wrap(0),
              .flags = kSyn,
              .window = kUnscaledWindow,
              .mss = mss_,
              .sack_permitted = sack_enabled_};
  if (state_ == State::syn_received) {
    syn.flags |= kAck;
    syn.acknowledgement = receive_space_.wrap(1);
  }
  if (ecn_) {
    syn.flags |= state_ == State::syn_sent ? kEce | kCwr : kEce;
    syn.ecn = dctcp_ ? Ecn::capable : Ecn::not_capable;
  }
  if (window_scaling_) {
    syn.window_scale = kWindowScale;
  }
  if (timestamps_) {
    syn.timestamps = {timestamp_of(now), recent_timestamp_};
  }
  return syn;
}

Segment Connection::make_acknowledgement(Time now) {
  Segment segment;  // Aggregate initialization would first clear all of it, which is slower.
  segment.sequence = send_space_.wrap(sender_.next());
  segment.acknowledgement = receive_space_.wrap(receiver_.next());
  segment.flags = kAck;
  segment.window = static_cast<std::uint16_t>(window() >> (window_scaling_ ? kWindowScale : 0));
  if (ecn_) {
    segment.flags = ecn_echo_.ece() ? kAck | kEce : kAck;
    // As in Linux, DCTCP makes every packet ECN-capable.
    segment.ecn = dctcp_ ? Ecn::capable : Ecn::not_capable;
  }
  if (timestamps_) {
    segment.timestamps = {timestamp_of(now), recent_timestamp_};
  }
  if (sack_enabled_) {
    for (const Range& block : receiver_.sack_ranges()) {
      segment.sacks.push_back({receive_space_.wrap(block.begin), receive_space_.wrap(block.end)});
    }
  }
  return segment;
}

void Connection::fill_payload(Segment& segment, Range range, bool is_new_data) {
  if (ecn_ && is_new_data) {
    segment.ecn = Ecn::capable;
    if (sender_.cwr_pending()) {
      segment.flags |= kCwr;
      sender_.on_cwr_sent();
    }
  }
  const bool fin = sender_.is_fin(range.end - 1);
  segment.sequence = send_space_.wrap(range.begin);
  segment.payload_size = static_cast<std::uint32_t>(range.size() - (fin ? 1 : 0));
  if (fin) {
    segment.flags |= kFin;
  } else if (range.end == sender_.end()) {
    segment.flags |= kPsh;
  }
  if (range.begin <= std::ssize(greeting_)) {
    const auto rest = std::span{greeting_}.subspan(range.begin - 1);
    segment.payload = rest.first(std::min<std::size_t>(rest.size(), segment.payload_size));
  }
}

std::optional<Segment> reset_for(const Segment& segment) {
  if (segment.has(kRst)) {
    return std::nullopt;
  }
  if (segment.has(kAck)) {
    return Segment{.sequence = segment.acknowledgement, .flags = kRst};
  }
  return Segment{.acknowledgement = SequenceSpace(segment.sequence).wrap(segment.length()),
                 .flags = kRst | kAck};
}

}  // namespace crosstalk::etl::tcp
