#pragma once

#include <optional>

#include "core/util/units.h"
#include "etl/tcp/ecn_echo.h"
#include "etl/tcp/receiver.h"
#include "etl/tcp/sender.h"

namespace crosstalk::etl::tcp {

// The state machine of one TCP connection (RFC 9293 and 7323). It negotiates options, validates
// incoming segments, and builds outgoing ones from its Sender and Receiver. It has no I/O and no
// clock: the caller passes segments and the time in, and takes segments out. The data is always a
// greeting followed by zeros, so it needs no buffers.
class Connection {
 public:
  enum class State : std::uint8_t {
    syn_sent,
    syn_received,
    open,      // It stays open until both directions have closed.
    finished,  // It still acknowledges a retransmitted FIN, as in TIME-WAIT.
    refused,
    reset,
    timed_out,
    aborted,
  };

  struct Settings {
    Sequence initial_sequence{};
    std::uint16_t mss = 0;
    Congestion congestion = Congestion::cubic;
    // As in Linux, ECN is always granted to a peer that requests it.
    bool requests_ecn = false;
    std::pmr::memory_resource* memory = std::pmr::get_default_resource();
  };

  static Connection active_open(const Settings& settings);
  static Connection passive_open(const Settings& settings, const Segment& syn);

  // The greeting, if any, must be written first.
  void write(const Greeting& greeting);
  void write(Bytes zeros) { sender_.write(static_cast<Position>(zeros)); }
  void close() { sender_.close(); }
  void abort();

  void on_segment(const Segment& segment, Time now);
  void on_timer(Time now);
  Time next_timer() const;
  // After any call above, call this whenever next_sending() is due. The segment may span up to
  // `max_frames` frames, and its payload points into this object.
  std::optional<Segment> next_segment(std::size_t max_frames, Time now);
  Time next_sending() const;
  // If true, call next_segment() before passing in another segment, or DCTCP's echo is inexact.
  bool must_acknowledge_now() const { return ecn_echo_.has_pending_ack(); }
  Bytes unsent() const { return sender_.end() - sender_.next(); }
  Position bytes_resent() const { return sender_.resent(); }
  // Returns whether more than one segment is waiting to be sent.
  bool has_bulk() const { return unsent() > sender_.segment_size(); }

  State state() const { return state_; }
  bool failed() const { return state_ > State::finished; }
  Bytes bytes_received() const { return receiver_.bytes(); }
  bool peer_closed() const { return receiver_.finished(); }
  const Greeting& peer_greeting() const { return receiver_.greeting(); }

 private:
  Connection(const Settings& settings, State state);

  bool in_handshake() const { return state_ < State::open; }
  void negotiate(const Segment& syn);
  void become_open(Position window, Time now);
  void on_segment_in_syn_sent(const Segment& segment, Time now);
  bool is_acceptable(const Segment& segment, Range range);
  bool process_acknowledgement(const Segment& segment, Time now);

  Segment make_syn(Time now);
  Segment make_acknowledgement(Time now);
  void process_data(const Segment& segment, Position begin, Time now);
  void fill_payload(Segment& segment, Range range, bool is_new_data);
  Position window() const;

  State state_;
  std::uint16_t mss_;
  bool dctcp_;
  SequenceSpace send_space_;
  SequenceSpace receive_space_;
  Sender sender_;
  Receiver receiver_;
  EcnEcho ecn_echo_;
  Greeting greeting_{};

  // These hold the options that we offer, and after the peer's SYN the ones that were agreed.
  bool window_scaling_ = true;
  bool sack_enabled_ = true;
  bool timestamps_ = true;
  bool ecn_;
  std::uint8_t peer_scale_ = 0;
  std::uint16_t peer_mss_ = 0;

  std::uint32_t recent_timestamp_ = 0;  // TS.Recent (RFC 7323).
  Position last_acknowledged_ = 1;      // Last.ACK.sent.

  bool syn_due_ = true;
  int syns_sent_ = 0;
  Time syn_sent_at_;
  std::optional<Sequence> reset_due_;
};

// The reply to a segment that belongs to no connection (RFC 9293, section 3.10.7.1).
std::optional<Segment> reset_for(const Segment& segment);

}  // namespace crosstalk::etl::tcp
