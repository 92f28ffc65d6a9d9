#include "etl/tcp/flights.h"

#include <algorithm>

namespace crosstalk::etl::tcp {

template <typename Visit>
void Flights::cut(Range range, Visit visit) {
  const bool ascending = in_flight_repeated_ == 0;
  for (auto flight = flights_.begin(); flight != flights_.end();) {
    if (ascending && flight->range.begin >= range.end) {
      break;
    }
    const Range taken{std::max(range.begin, flight->range.begin),
                      std::min(range.end, flight->range.end)};
    if (taken.empty()) {
      ++flight;
      continue;
    }
    visit(*flight, taken);
    in_flight_ -= taken.size();
    in_flight_repeated_ -= flight->repeated ? taken.size() : 0;

    Flight after = *flight;
    after.range.begin = taken.end;
    flight->range.end = taken.begin;
    if (flight->range.empty() && after.range.empty()) {
      flight = flights_.erase(flight);
    } else if (flight->range.empty()) {
      *flight++ = after;
    } else if (after.range.empty()) {
      ++flight;
    } else {
      flight = flights_.insert(flight + 1, after) + 1;
    }
  }
}

void Flights::on_sent(Range range, Time now, const RoundTrip& round_trip) {
  const bool repeated = !lost_.empty() && lost_.remove(range) > 0;
  in_flight_ += range.size();
  in_flight_repeated_ += repeated ? range.size() : 0;
  if (!flights_.empty()) {
    Flight& last = flights_.back();
    if (last.range.end == range.begin && last.repeated == repeated &&
        now - last.sent_at <= round_trip.smoothed() / 16) {
      last.range.end = range.end;
      return;
    }
  }
  flights_.push_back({range, now, next_order_++, repeated});
}

void Flights::on_delivered(Range range, Time now, const RoundTrip& round_trip, Delivery& delivery) {
  if (!lost_.empty()) {
    delivery.bytes += lost_.remove(range);
  }
  cut(range, [&](const Flight& flight, Range taken) {
    delivery.bytes += taken.size();
    const Nanos took = now - flight.sent_at;
    if (!flight.repeated) {
      delivery.round_trip = took;
    }
    // Section 6.2, step 2: an answer this quick is to the first sending, not the repeat.
    const bool ambiguous = flight.repeated && took < round_trip.minimum();
    const std::pair delivered{flight.order, taken.end};
    if (!ambiguous && delivered > newest_delivered_) {
      newest_delivered_ = delivered;
      newest_round_trip_ = took;
    }
  });
}

Time Flights::detect_loss(Time now, const RoundTrip& round_trip) {
  const Nanos reordering_window = round_trip.minimum() / 4;
  while (!flights_.empty()) {
    const Flight& oldest = flights_.front();
    if (std::pair{oldest.order, oldest.range.begin} >= newest_delivered_) {
      break;
    }
    const Time late_at = oldest.sent_at + newest_round_trip_ + reordering_window;
    if (now < late_at) {
      return late_at;
    }
    mark_lost(oldest.range);
  }
  return kNever;
}

void Flights::mark_lost(Range range) {
  cut(range, [](const Flight&, Range) {});
  lost_.add(range);
}

void Flights::mark_all_lost() {
  for (const Flight& flight : flights_) {
    lost_.add(flight.range);
  }
  flights_.clear();
  in_flight_ = 0;
  in_flight_repeated_ = 0;
}

void Flights::unmark_lost(Time now) {
  // Marked as repeats, since the time at which they were really sent is gone.
  for (const Range& range : lost_.ranges()) {
    flights_.push_back({range, now, next_order_++, true});
    in_flight_ += range.size();
    in_flight_repeated_ += range.size();
  }
  lost_.clear();
}

}  // namespace crosstalk::etl::tcp
