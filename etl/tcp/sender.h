#pragma once

#include <optional>

#include "etl/tcp/congestion.h"
#include "etl/tcp/scoreboard.h"

// The sending half of a TCP connection, and the acknowledgements that drive it.

namespace crosstalk::etl::tcp {

// After a poll that finished all its work, the stack waits this long, as under interrupt
// moderation. Larger batches then share a poll's fixed cost, and the time spent working shows how
// much of the core is left.
inline constexpr Nanos kMinPollInterval = 5us;

// Timestamps tick in milliseconds.
constexpr std::uint32_t timestamp_of(Time time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / 1ms);
}

// An incoming acknowledgement, with its sequence numbers converted to positions.
struct Acknowledgement {
  Position cumulative = 0;
  Position window = 0;
  boost::container::static_vector<Range, 4> sacks;
  std::optional<std::uint32_t> echo;  // The echoed timestamp (TSecr).
  bool pure = false;                  // The segment had no data, SYN or FIN.
  bool ece = false;
};

// The sending half of an open connection. It decides which range to send or retransmit next, and
// when. It combines the Scoreboard (loss detection), the CongestionWindow and the RttEstimator with
// pacing, recovery, tail loss probes and the retransmission timer.
class Sender {
 public:
  Sender(Congestion congestion, std::pmr::memory_resource* memory)
      : scoreboard_(memory), window_(congestion) {}

  void open(std::uint32_t segment_size, bool sack_enabled, Position window,
            std::optional<Nanos> handshake_rtt);

  void write(Position bytes) { end_ += bytes; }
  void close();
  bool is_fin(Position position) const { return closed_ && position == end_ - 1; }

  // Returns the next range to send, and records it as sent. It spans at most `max_segments`
  // segments of `mss` bytes.
  std::optional<Range> next_range(Position mss, Position max_segments, Time now);
  // next_range() returns nothing before this time, unless a write, an ACK or a timer intervenes.
  Time next_sending() const;
  // True once for each probe of a closed window.
  bool take_window_probe() { return std::exchange(window_probe_due_, false); }
  // True from a reduction of the window until a segment with CWR has been sent (RFC 3168).
  bool cwr_pending() const { return cwr_pending_; }
  void on_cwr_sent() { cwr_pending_ = false; }

  void on_acknowledgement(const Acknowledgement& acknowledgement, Time now);
  void on_timer(Time now);
  Time next_timer() const { return std::min({timeout_at_, tail_probe_at_, loss_check_at_}); }

  Position acknowledged() const { return acknowledged_; }
  Position next() const { return next_; }
  Position end() const { return end_; }
  Position resent() const { return sent_ - (next_ - 1); }
  bool finished() const { return closed_ && acknowledged_ == end_; }
  int timeouts_in_a_row() const { return backoffs_; }
  std::uint32_t segment_size() const { return segment_size_; }

 private:
  enum class Mode : std::uint8_t { open, ecn_reduction, fast_recovery, timeout_recovery };

  bool reducing() const { return mode_ == Mode::ecn_reduction || mode_ == Mode::fast_recovery; }
  bool recovering() const { return mode_ >= Mode::fast_recovery; }
  Position usable_window() const;
  double pacing_rate() const;  // In bytes per nanosecond.
  Position max_batch() const;
  void pace(Position bytes, Time now);
  std::optional<Range> next_new_range(Position mss, Position max_bytes, Time now);
  Range record_sent(Range range, Time now);

  void infer_loss_without_sack(const Acknowledgement& acknowledgement, bool advanced);
  void undo_if_spurious(const Acknowledgement& acknowledgement, Time now);
  void detect_loss(Time now);
  void begin_reduction(Mode mode);
  void begin_recovery(Mode mode);
  void adjust_window(Position delivered, Time now);
  void on_timeout(Time now);
  void restart_timers(Time now);
  Range first_segment() const {
    return {acknowledged_, std::min(acknowledged_ + segment_size_, next_)};
  }

  std::uint32_t segment_size_ = 0;
  bool sack_enabled_ = false;

  Position acknowledged_ = 1;  // SND.UNA.
  Position next_ = 1;          // SND.NXT.
  Position sent_ = 0;          // The total bytes sent, including retransmissions.
  Position end_ = 1;           // The end of the data that has been written.
  Position window_end_ = 1;    // The right edge of the peer's receive window.
  bool closed_ = false;

  Scoreboard scoreboard_;
  RttEstimator rtt_;
  CongestionWindow window_;
  // The recent maximum in flight. The window grows only while it is being used.
  Position max_in_flight_ = 0;
  Position max_in_flight_until_ = 0;
  Time last_sent_at_ = kNever;
  Time paced_until_ = Time::min();

  Mode mode_ = Mode::open;
  Position recovery_end_ = 0;
  bool force_retransmit_ = false;  // The next retransmission ignores the window.
  bool cwr_pending_ = false;
  int duplicate_acks_ = 0;

  // Proportional rate reduction (RFC 6937).
  Position flight_at_loss_ = 0;
  Position delivered_in_recovery_ = 0;
  Position sent_in_recovery_ = 0;
  Position recovery_window_ = 0;

  // The state for undoing a spurious reduction (RFC 3522).
  std::optional<CongestionWindow> window_before_recovery_;
  std::optional<std::uint32_t> first_retransmit_timestamp_;

  Time timeout_at_ = kNever;
  Time tail_probe_at_ = kNever;
  Time loss_check_at_ = kNever;
  int backoffs_ = 0;
  bool tail_probe_due_ = false;
  bool window_probe_due_ = false;
};

}  // namespace crosstalk::etl::tcp
