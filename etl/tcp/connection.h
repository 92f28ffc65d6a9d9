#pragma once

#include <optional>

#include "core/util/units.h"
#include "etl/tcp/mark_echo.h"
#include "etl/tcp/receiver.h"
#include "etl/tcp/sender.h"

namespace crosstalk::etl::tcp {

// One TCP connection (RFC 9293 and 7323), without I/O or a clock of its own. What it sends is a
// greeting and then zeros, so it needs no buffers.
class Connection {
 public:
  enum class State : std::uint8_t {
    syn_sent,
    syn_received,
    open,      // Until both directions have closed.
    finished,  // It still acknowledges a repeated FIN, as TIME-WAIT does.
    refused,
    reset,
    timed_out,
    aborted,
  };

  struct Settings {
    Sequence initial_sequence{};
    std::uint16_t mss = 0;
    Congestion congestion = Congestion::cubic;
    bool asks_for_ecn = false;  // As on Linux, a peer that asks always gets it.
    std::pmr::memory_resource* memory = std::pmr::get_default_resource();
  };

  static Connection dial(const Settings& settings);
  static Connection answer(const Settings& settings, const Segment& syn);

  // The greeting, if any, comes before all other writes.
  void write(const Greeting& greeting);
  void write(Bytes zeros) { sender_.write(static_cast<Position>(zeros)); }
  void close() { sender_.close(); }
  void abort();

  void on_segment(const Segment& segment, Time now);
  void on_timer(Time now);
  Time next_timer() const;
  // After any of the above, call it whenever next_sending() has come. The payload points into this
  // object, and may be that of several frames.
  std::optional<Segment> next_segment(std::size_t max_frames, Time now);
  Time next_sending() const;
  // Whether an acknowledgement must be taken before the next segment is given.
  bool must_answer() const { return echo_.has_earlier(); }
  Bytes unsent() const { return sender_.end() - sender_.next(); }
  Position bytes_resent() const { return sender_.resent(); }
  bool has_bulk() const { return unsent() > sender_.segment_size(); }

  State state() const { return state_; }
  bool failed() const { return state_ > State::finished; }
  Bytes bytes_received() const { return receiver_.bytes(); }
  bool peer_closed() const { return receiver_.finished(); }
  const Greeting& peer_greeting() const { return receiver_.head(); }

 private:
  Connection(const Settings& settings, State state);

  bool shaking_hands() const { return state_ < State::open; }
  void negotiate(const Segment& syn);
  void become_open(Position window, Time now);
  void on_segment_while_dialling(const Segment& segment, Time now);
  bool admit(const Segment& segment, Range range);
  bool take_acknowledgement(const Segment& segment, Time now);

  Segment make_syn(Time now);
  Segment make_acknowledgement(Time now);
  void take_data(const Segment& segment, Position begin, Time now);
  void carry(Segment& segment, Range range, bool fresh);
  Position window() const;

  State state_;
  std::uint16_t mss_;
  bool dctcp_;
  SequenceSpace own_;
  SequenceSpace peers_;
  Sender sender_;
  Receiver receiver_;
  MarkEcho echo_;
  Greeting greeting_{};

  // Offered, and after the peer's SYN, agreed.
  bool scaling_ = true;
  bool selective_ = true;
  bool timestamps_ = true;
  bool ecn_;
  std::uint8_t peer_scale_ = 0;
  std::uint16_t peer_mss_ = 0;

  std::uint32_t recent_timestamp_ = 0;
  Position last_acknowledged_ = 1;

  bool syn_due_ = true;
  int syns_sent_ = 0;
  Time syn_sent_at_;
  std::optional<Sequence> reset_due_;
};

// The reply to a segment that belongs to no connection (RFC 9293, section 3.10.7.1).
std::optional<Segment> reset_for(const Segment& stray);

}  // namespace crosstalk::etl::tcp
