#include "etl/tcp/connection.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

// The most that Linux offers by default.
constexpr Position kWindow = 6 * kMiB;
constexpr std::uint8_t kWindowScale = 7;
constexpr Position kUnscaledWindow = 65535;
constexpr std::uint8_t kLargestScale = 14;

constexpr std::uint16_t kDefaultMss = 536;
constexpr std::uint16_t kMinMss = 88;  // Leaves room for data beside every option.

// Linux's.
constexpr int kMaxSyns = 7;
constexpr int kMaxTimeouts = 15;

}  // namespace

Connection::Connection(const Settings& settings, State state)
    : state_(state),
      mss_(settings.mss),
      dctcp_(settings.congestion == Congestion::dctcp),
      own_(settings.initial_sequence),
      sender_(settings.congestion, settings.memory),
      receiver_(settings.memory),
      echo_(settings.congestion),
      ecn_(settings.asks_for_ecn || dctcp_) {}

Connection Connection::dial(const Settings& settings) { return {settings, State::syn_sent}; }

Connection Connection::answer(const Settings& settings, const Segment& syn) {
  Connection connection(settings, State::syn_received);
  connection.negotiate(syn);
  return connection;
}

void Connection::negotiate(const Segment& syn) {
  peers_ = SequenceSpace(syn.sequence);
  peer_mss_ = std::max(syn.mss.value_or(kDefaultMss), kMinMss);
  scaling_ = syn.window_scale.has_value();
  peer_scale_ = std::min(syn.window_scale.value_or(0), kLargestScale);
  selective_ = syn.sack_permitted;
  timestamps_ = syn.timestamps.has_value();
  const Flags offer = syn.flags & (kEce | kCwr);
  ecn_ = state_ == State::syn_sent ? ecn_ && offer == kEce : offer == (kEce | kCwr);
  recent_timestamp_ = syn.timestamps.value_or(Timestamps{}).value;
}

void Connection::become_open(Position window, Time now) {
  state_ = State::open;
  sender_.open(std::min(mss_, peer_mss_) - (timestamps_ ? kTimestampsBytes : 0), selective_, window,
               syns_sent_ == 1 ? std::optional(now - syn_sent_at_) : std::nullopt);
}

void Connection::write(const Greeting& greeting) {
  greeting_ = greeting;
  write(greeting.size());
}

void Connection::abort() {
  if (state_ == State::syn_received || state_ == State::open) {
    reset_due_ = own_.wrap(sender_.next());
  }
  if (state_ < State::finished) {
    state_ = State::aborted;
  }
}

Position Connection::window() const { return scaling_ ? kWindow : kUnscaledWindow; }

void Connection::on_segment(const Segment& segment, Time now) {
  if (failed()) {
    return;
  }
  if (state_ == State::syn_sent) {
    on_segment_while_dialling(segment, now);
    return;
  }
  const Position begin = peers_.unwrap(segment.sequence, receiver_.next());
  if (!admit(segment, {begin, begin + segment.length()}) || !take_acknowledgement(segment, now)) {
    return;
  }
  if (segment.timestamps && begin <= last_acknowledged_) {
    recent_timestamp_ = segment.timestamps->value;
  }
  if (segment.length() > 0) {
    take_data(segment, begin, now);
  }
  if (sender_.finished() && receiver_.finished()) {
    state_ = State::finished;
  }
}

void Connection::take_data(const Segment& segment, Position begin, Time now) {
  const bool unanswered = receiver_.acknowledge_at() != kNever;
  const bool news =
      ecn_ && echo_.on_data(segment, unanswered ? std::optional(receiver_.next()) : std::nullopt);
  receiver_.on_data({begin, begin + segment.payload_size}, segment.payload, segment.has(kFin), now);
  // A payload this large is several segments, merged on their way in.
  if (news || segment.payload_size > sender_.segment_size()) {
    receiver_.acknowledge_now();
  }
}

// Section 3.10.7.3.
void Connection::on_segment_while_dialling(const Segment& segment, Time now) {
  if (!segment.has(kAck)) {
    return;
  }
  if (segment.acknowledgement != own_.wrap(1)) {
    // From an earlier connection on these ports. The reset clears it, so that the SYN can follow.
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

// Section 3.10.7.4, steps one to four, with RFC 5961 and RFC 7323's guard against old duplicates.
bool Connection::admit(const Segment& segment, Range range) {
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
    // Answering a bare acknowledgement that was merely overtaken could start an endless exchange.
    const bool window_probe = !stale && range.begin == expected - 1;
    if (!range.empty() || window_probe) {
      receiver_.acknowledge_now();
    }
    return false;
  }
  return segment.has(kAck);
}

// Step five.
bool Connection::take_acknowledgement(const Segment& segment, Time now) {
  const Position near = sender_.acknowledged();
  Acknowledgement acknowledgement{.cumulative = own_.unwrap(segment.acknowledgement, near),
                                  .window = Position{segment.window} << peer_scale_,
                                  .bare = segment.length() == 0,
                                  .echoes_mark = ecn_ && segment.has(kEce)};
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
    acknowledgement.selective.push_back(
        {own_.unwrap(block.begin, near), own_.unwrap(block.end, near)});
  }
  if (segment.timestamps) {
    acknowledgement.echo = segment.timestamps->echo;
  }
  sender_.on_acknowledgement(acknowledgement, now);
  return true;
}

Time Connection::next_timer() const {
  if (shaking_hands()) {
    return syn_due_ ? kNever : syn_sent_at_ + RoundTrip().timeout(syns_sent_ - 1);
  }
  return state_ == State::open ? std::min(sender_.next_timer(), receiver_.acknowledge_at())
                               : kNever;
}

void Connection::on_timer(Time now) {
  if (shaking_hands() && now >= next_timer()) {
    syn_due_ = true;
    state_ = syns_sent_ < kMaxSyns ? state_ : State::timed_out;
  } else if (state_ == State::open) {
    sender_.on_timer(now);
    state_ = sender_.timeouts_in_a_row() <= kMaxTimeouts ? state_ : State::timed_out;
  }
}

Time Connection::next_sending() const {
  if (reset_due_ || (shaking_hands() && syn_due_)) {
    return Time::min();
  }
  if (failed() || shaking_hands()) {
    return kNever;
  }
  return receiver_.acknowledge_at() == Time::min() ? Time::min() : sender_.next_sending();
}

std::optional<Segment> Connection::next_segment(std::size_t max_frames, Time now) {
  if (const auto sequence = std::exchange(reset_due_, std::nullopt)) {
    return Segment{.sequence = *sequence, .flags = kRst};
  }
  if (failed() || (shaking_hands() && !syn_due_)) {
    return std::nullopt;
  }
  if (shaking_hands()) {
    return make_syn(now);
  }
  Segment segment = make_acknowledgement(now);
  if (const auto earlier = echo_.take_earlier()) {
    segment.acknowledgement = peers_.wrap(*earlier);
    segment.flags ^= kEce;
    segment.sacks.clear();
    return segment;
  }
  segment.piece_size = sender_.segment_size() - sack_bytes(segment.sacks.size());
  // What only a first frame may carry is sent by itself: NICs differ in what they would repeat.
  const bool singly =
      sender_.acknowledged() <= std::ssize(greeting_) || (ecn_ && sender_.has_reduced());
  const Position unsent = sender_.next();
  if (const auto range =
          sender_.take(segment.piece_size, singly ? 1 : static_cast<Position>(max_frames), now)) {
    carry(segment, *range, range->begin >= unsent);
  } else if (sender_.take_window_probe()) {
    segment.sequence = own_.wrap(sender_.acknowledged() - 1);  // Old, so that it draws an answer.
  } else if (now < receiver_.acknowledge_at()) {
    return std::nullopt;
  }
  receiver_.on_acknowledged();
  last_acknowledged_ = receiver_.next();
  return segment;
}

Segment Connection::make_syn(Time now) {
  syn_due_ = false;
  ++syns_sent_;
  syn_sent_at_ = now;
  Segment syn{.sequence = own_.wrap(0),
              .flags = kSyn,
              .window = kUnscaledWindow,
              .mss = mss_,
              .sack_permitted = selective_};
  if (state_ == State::syn_received) {
    syn.flags |= kAck;
    syn.acknowledgement = peers_.wrap(1);
  }
  if (ecn_) {
    syn.flags |= state_ == State::syn_sent ? kEce | kCwr : kEce;
    syn.ecn = dctcp_ ? Ecn::capable : Ecn::not_capable;
  }
  if (scaling_) {
    syn.window_scale = kWindowScale;
  }
  if (timestamps_) {
    syn.timestamps = {timestamp_of(now), recent_timestamp_};
  }
  return syn;
}

Segment Connection::make_acknowledgement(Time now) {
  Segment segment{.sequence = own_.wrap(sender_.next()),
                  .acknowledgement = peers_.wrap(receiver_.next()),
                  .flags = kAck,
                  .window = static_cast<std::uint16_t>(window() >> (scaling_ ? kWindowScale : 0))};
  if (ecn_) {
    segment.flags = echo_.due() ? kAck | kEce : kAck;
    segment.ecn = dctcp_ ? Ecn::capable : Ecn::not_capable;  // Linux's DCTCP lets all be marked.
  }
  if (timestamps_) {
    segment.timestamps = {timestamp_of(now), recent_timestamp_};
  }
  if (selective_) {
    for (const Range& block : receiver_.blocks()) {
      segment.sacks.push_back({peers_.wrap(block.begin), peers_.wrap(block.end)});
    }
  }
  return segment;
}

void Connection::carry(Segment& segment, Range range, bool fresh) {
  if (ecn_ && fresh) {
    segment.ecn = Ecn::capable;
    if (sender_.has_reduced()) {
      segment.flags |= kCwr;
      sender_.on_reduction_told();
    }
  }
  const bool fin = sender_.is_fin(range.end - 1);
  segment.sequence = own_.wrap(range.begin);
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

std::optional<Segment> reset_for(const Segment& stray) {
  if (stray.has(kRst)) {
    return std::nullopt;
  }
  if (stray.has(kAck)) {
    return Segment{.sequence = stray.acknowledgement, .flags = kRst};
  }
  return Segment{.acknowledgement = SequenceSpace(stray.sequence).wrap(stray.length()),
                 .flags = kRst | kAck};
}

}  // namespace crosstalk::etl::tcp
