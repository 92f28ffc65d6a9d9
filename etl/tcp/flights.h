#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/util/clock.h"
#include "etl/tcp/range_set.h"
#include "etl/tcp/round_trip.h"

namespace crosstalk::etl::tcp {

// What was sent and has not been delivered: either in flight, in the order of sending, or lost.
// Loss is found by time, as in RACK (RFC 8985): data is lost once something sent after it has
// arrived, and it has had a little longer than that took.
class Flights {
 public:
  struct Delivery {
    Position bytes = 0;
    std::optional<Nanos> round_trip;  // Never from a retransmission (Karn's rule).
  };

  explicit Flights(std::pmr::memory_resource* memory) : flights_(memory), lost_(memory) {}

  void on_sent(Range range, Time now, const RoundTrip& round_trip);
  void on_delivered(Range range, Time now, const RoundTrip& round_trip, Delivery& delivery);

  // Gives the time at which to look again, if some data is overtaken but not yet late.
  Time detect_loss(Time now, const RoundTrip& round_trip);
  void mark_lost(Range range);
  void mark_all_lost();
  // Takes back the verdict on what has not been sent again.
  void unmark_lost(Time now);

  Position in_flight() const { return in_flight_; }
  const RangeSet& lost() const { return lost_; }

 private:
  // Data sent at about the same time is one record.
  struct Flight {
    Range range;
    Time sent_at;
    std::int64_t order = 0;
    bool repeated = false;
  };

  // Takes `range` out of the flights, and calls visit(flight, the part taken) for each that had
  // some.
  template <typename Visit>
  void cut(Range range, Visit visit);

  std::pmr::vector<Flight> flights_;
  RangeSet lost_;
  Position in_flight_ = 0;
  std::int64_t next_order_ = 0;
  Position in_flight_repeated_ = 0;

  // The last-sent data known to have arrived, as its order and end, and how long it took.
  std::pair<std::int64_t, Position> newest_delivered_{-1, 0};
  Nanos newest_round_trip_{};
};

}  // namespace crosstalk::etl::tcp
