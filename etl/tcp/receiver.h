#pragma once

#include "core/net/handshake.h"
#include "core/util/clock.h"
#include "etl/tcp/range_set.h"

namespace crosstalk::etl::tcp {

// The receiving half of a connection. It keeps which positions arrived, and of the data only the
// greeting at its head, so its window never closes.
class Receiver {
 public:
  using Blocks = boost::container::static_vector<Range, 3>;

  explicit Receiver(std::pmr::memory_resource* memory) : out_of_order_(memory) {}

  // `range` leaves out any FIN, and has been checked to overlap the window.
  void on_data(Range range, std::span<const std::byte> payload, bool fin, Time now);

  Position next() const { return next_; }
  Position bytes() const { return next_ - 1 - (finished() ? 1 : 0); }
  bool finished() const { return next_ > fin_at_; }
  const Greeting& head() const { return head_; }

  void acknowledge_now() { acknowledge_at_ = Time::min(); }
  Time acknowledge_at() const { return acknowledge_at_; }
  // What to report beyond next(), the latest first (RFC 2018).
  Blocks blocks() const;
  void on_acknowledged();

 private:
  void keep_head(Position begin, std::span<const std::byte> payload);
  void hold_out_of_order(Range range);

  Position next_ = 1;
  Position fin_at_ = std::numeric_limits<Position>::max();
  RangeSet out_of_order_;
  std::array<Position, Blocks::static_capacity> latest_{};  // One position in each recent block.
  Greeting head_{};

  int unacknowledged_segments_ = 0;
  Time acknowledge_at_ = kNever;
};

}  // namespace crosstalk::etl::tcp
