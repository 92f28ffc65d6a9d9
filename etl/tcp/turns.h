#pragma once

#include <boost/circular_buffer.hpp>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/util/clock.h"

namespace crosstalk::etl::tcp {

// Which socket sends next. Those with little to say go first, so that an acknowledgement never
// waits for a round of full batches; the others take turns. Only add() allocates.
class Turns {
 public:
  using Number = std::uint32_t;

  Number add() {
    places_.emplace_back();
    if (brief_.capacity() < places_.size()) {
      brief_.set_capacity(2 * places_.size());
      bulk_.set_capacity(2 * places_.size());
      paced_.reserve(2 * places_.size());
    }
    return static_cast<Number>(places_.size() - 1);
  }

  void enqueue(Number socket, bool bulk) {
    if (!std::exchange(places_[socket].queued, true)) {
      (bulk ? bulk_ : brief_).push_back(socket);
    }
  }

  void enqueue_at(Number socket, Time at) {
    if (!std::exchange(places_[socket].paced, true)) {
      paced_.emplace_back(at, socket);
      std::ranges::push_heap(paced_, std::greater{});
    }
  }

  Time next_paced() const { return paced_.empty() ? kNever : paced_.front().first; }

  void admit_paced(Time now) {
    while (next_paced() <= now) {
      std::ranges::pop_heap(paced_, std::greater{});
      const Number socket = paced_.back().second;
      paced_.pop_back();
      places_[socket].paced = false;
      enqueue(socket, true);
    }
  }

  std::size_t waiting() const { return brief_.size() + bulk_.size(); }
  // Needs one to be waiting.
  Number take() {
    auto& queue = brief_.empty() ? bulk_ : brief_;
    const Number socket = queue.front();
    queue.pop_front();
    places_[socket].queued = false;
    return socket;
  }

 private:
  struct Place {
    bool queued = false;
    bool paced = false;
  };

  std::vector<Place> places_;
  boost::circular_buffer<Number> brief_;
  boost::circular_buffer<Number> bulk_;
  std::vector<std::pair<Time, Number>> paced_;  // A heap, with the earliest first.
};

}  // namespace crosstalk::etl::tcp
