#pragma once

#include <boost/circular_buffer.hpp>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/util/clock.h"

namespace crosstalk::etl::tcp {

// Chooses the socket that sends next. Sockets with at most one segment to send go first, so that an
// ACK never waits behind a round of full batches. Bulk senders are served round-robin, and paced
// sockets wait in a heap until their time. Only add() allocates.
class TransmitScheduler {
 public:
  using SocketId = std::uint32_t;

  // Sockets must be added in ascending order.
  void add(SocketId socket) {
    states_.resize(socket + 1);
    if (small_.capacity() < states_.size()) {
      small_.set_capacity(2 * states_.size());
      bulk_.set_capacity(2 * states_.size());
      paced_.reserve(2 * states_.size());
    }
  }

  void enqueue(SocketId socket, bool bulk) {
    if (!std::exchange(states_[socket].queued, true)) {
      (bulk ? bulk_ : small_).push_back(socket);
    }
  }

  void enqueue_at(SocketId socket, Time at) {
    if (!std::exchange(states_[socket].paced, true)) {
      paced_.emplace_back(at, socket);
      std::ranges::push_heap(paced_, std::greater{});
    }
  }

  Time next_paced() const { return paced_.empty() ? kNever : paced_.front().first; }

  void enqueue_due(Time now) {
    while (next_paced() <= now) {
      std::ranges::pop_heap(paced_, std::greater{});
      const SocketId socket = paced_.back().second;
      paced_.pop_back();
      states_[socket].paced = false;
      enqueue(socket, true);
    }
  }

  std::size_t waiting() const { return small_.size() + bulk_.size(); }
  // At least one socket must be waiting.
  SocketId dequeue() {
    auto& queue = small_.empty() ? bulk_ : small_;
    const SocketId socket = queue.front();
    queue.pop_front();
    states_[socket].queued = false;
    return socket;
  }

 private:
  struct SocketState {
    bool queued = false;
    bool paced = false;
  };

  std::vector<SocketState> states_;
  boost::circular_buffer<SocketId> small_;
  boost::circular_buffer<SocketId> bulk_;
  std::vector<std::pair<Time, SocketId>> paced_;  // A heap, with the earliest first.
};

}  // namespace crosstalk::etl::tcp
