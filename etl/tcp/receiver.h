#pragma once

#include "core/net/handshake.h"
#include "core/util/clock.h"
#include "etl/tcp/range_set.h"

namespace crosstalk::etl::tcp {

// The receiving half of a connection. It tracks which positions have arrived, and decides when to
// acknowledge and which SACK blocks to report. It stores no data but the opening greeting, so its
// window never closes.
class Receiver {
 public:
  using SackRanges = boost::container::static_vector<Range, 3>;

  explicit Receiver(std::pmr::memory_resource* memory) : out_of_order_(memory) {}

  // `range` excludes any FIN. The caller has checked that it overlaps the window.
  void on_data(Range range, std::span<const std::byte> payload, bool fin, Time now);

  Position next() const { return next_; }  // RCV.NXT.
  Position bytes() const { return next_ - 1 - (finished() ? 1 : 0); }
  bool finished() const { return next_ > fin_at_; }
  const Greeting& greeting() const { return greeting_; }

  void acknowledge_now() { acknowledge_at_ = Time::min(); }
  Time acknowledge_at() const { return acknowledge_at_; }
  // The out-of-order ranges to report, the most recent first (RFC 2018).
  SackRanges sack_ranges() const;
  void on_acknowledgement_sent();

 private:
  void store_greeting(Position begin, std::span<const std::byte> payload);
  void hold_out_of_order(Range range);

  Position next_ = 1;
  Position fin_at_ = std::numeric_limits<Position>::max();
  RangeSet out_of_order_;
  // One position in each of the SACK blocks that changed most recently.
  std::array<Position, SackRanges::static_capacity> recent_blocks_{};
  Greeting greeting_{};

  int unacknowledged_segments_ = 0;
  Time acknowledge_at_ = kNever;
};

}  // namespace crosstalk::etl::tcp
