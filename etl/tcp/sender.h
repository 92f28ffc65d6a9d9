#pragma once

#include <optional>

#include "etl/tcp/congestion.h"
#include "etl/tcp/flights.h"

namespace crosstalk::etl::tcp {

// Timestamps tick in milliseconds.
constexpr std::uint32_t timestamp_of(Time time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / 1ms);
}

// An incoming acknowledgement, in positions.
struct Acknowledgement {
  Position cumulative = 0;
  Position window = 0;
  boost::container::static_vector<Range, 4> selective;
  std::optional<std::uint32_t> echo;
  bool bare = false;  // No data, SYN or FIN came with it.
  bool echoes_mark = false;
};

// The sending half of an open connection: what may go next, and what to repeat.
class Sender {
 public:
  Sender(Congestion congestion, std::pmr::memory_resource* memory)
      : flights_(memory), window_(congestion) {}

  void open(std::uint32_t segment_size, bool selective, Position window,
            std::optional<Nanos> handshake);

  void write(Position bytes) { end_ += bytes; }
  void close();
  bool is_fin(Position position) const { return closed_ && position == end_ - 1; }

  // The next range to send: as many segments of `piece` positions as may go at once.
  std::optional<Range> take(Position piece, Position max_pieces, Time now);
  // Until then `take` gives nothing, unless something is written, acknowledged or times out.
  Time next_sending() const;
  // True once for each probe of a closed window.
  bool take_window_probe() { return std::exchange(window_probe_due_, false); }
  // True from a reduction of the window until the peer has been told of it (RFC 3168).
  bool has_reduced() const { return reduced_; }
  void on_reduction_told() { reduced_ = false; }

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
  enum class Mode : std::uint8_t { open, heeding_mark, fast_recovery, timeout_recovery };

  bool reducing() const { return mode_ == Mode::heeding_mark || mode_ == Mode::fast_recovery; }
  bool recovering() const { return mode_ >= Mode::fast_recovery; }
  Position usable_window() const;
  double pacing_rate() const;  // Bytes per nanosecond.
  Position largest_batch() const;
  void pace(Position bytes, Time now);
  std::optional<Range> take_new(Position piece, Position room, Time now);
  Range note_sent(Range range, Time now);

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
  bool selective_ = false;

  Position acknowledged_ = 1;
  Position next_ = 1;
  Position sent_ = 0;  // With repeats.
  Position end_ = 1;
  Position window_end_ = 1;
  bool closed_ = false;

  Flights flights_;
  RoundTrip round_trip_;
  CongestionWindow window_;
  Position max_in_flight_ = 0;  // Lately: a window that is not used does not grow.
  Position max_in_flight_until_ = 0;
  Time last_sent_at_ = kNever;
  Time paced_until_ = Time::min();

  Mode mode_ = Mode::open;
  Position recovery_end_ = 0;
  bool must_repeat_ = false;  // The next repeat goes whatever the window.
  bool reduced_ = false;
  int duplicates_ = 0;

  // Proportional rate reduction (RFC 6937).
  Position flight_at_loss_ = 0;
  Position delivered_in_recovery_ = 0;
  Position sent_in_recovery_ = 0;
  Position recovery_window_ = 0;

  // For taking back a needless reduction (RFC 3522).
  std::optional<CongestionWindow> before_recovery_;
  std::optional<std::uint32_t> first_repeat_timestamp_;

  Time timeout_at_ = kNever;
  Time tail_probe_at_ = kNever;
  Time loss_check_at_ = kNever;
  int backoffs_ = 0;
  bool tail_probe_due_ = false;
  bool window_probe_due_ = false;
};

}  // namespace crosstalk::etl::tcp
