#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/util/clock.h"
#include "etl/tcp/range_set.h"
#include "etl/tcp/rtt_estimator.h"

namespace crosstalk::etl::tcp {

// The SACK scoreboard. It tracks data that was sent but not yet delivered, as either in flight (in
// the order of sending) or lost.
//
// Loss is detected by time, as in RACK (RFC 8985). Data is lost if data sent after it has been
// delivered, and it has been outstanding for that delivery's RTT plus a reordering window.
class Scoreboard {
 public:
  struct Delivery {
    Position bytes = 0;
    std::optional<Nanos> rtt;  // Retransmissions give none (Karn's rule).
  };

  explicit Scoreboard(std::pmr::memory_resource* memory) : sent_(memory), lost_(memory) {}

  void on_sent(Range range, Time now, const RttEstimator& rtt);
  void on_delivered(Range range, Time now, const RttEstimator& rtt, Delivery& delivery);

  // Marks overdue data as lost. Returns when to call it again, or kNever if no data is suspect.
  Time detect_loss(Time now, const RttEstimator& rtt);
  void mark_lost(Range range);
  void mark_all_lost();
  // After a spurious timeout, counts the lost data that was not yet retransmitted as in flight
  // again.
  void unmark_lost(Time now);

  Position in_flight() const { return in_flight_; }
  const RangeSet& lost() const { return lost_; }

 private:
  // Contiguous data that was sent at about the same time shares one record.
  struct SentRange {
    Range range;
    Time sent_at;
    std::int64_t order = 0;
    bool retransmitted = false;
  };

  // Removes `range` from the records, and calls visit(record, overlap) for each that overlapped it.
  template <typename Visit>
  void remove_range(Range range, Visit visit);

  std::pmr::vector<SentRange> sent_;
  RangeSet lost_;
  Position in_flight_ = 0;
  std::int64_t next_order_ = 0;
  Position retransmitted_in_flight_ = 0;

  // The most recently sent data that was delivered, as its order and end position; and its RTT.
  std::pair<std::int64_t, Position> newest_delivered_{-1, 0};
  Nanos newest_rtt_{};
};

}  // namespace crosstalk::etl::tcp
