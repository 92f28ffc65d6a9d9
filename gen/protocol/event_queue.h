#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "gen/protocol/control_transport.h"

// A thread-safe queue that carries events from the transport's thread to their reader.

namespace crosstalk::protocol {

class EventQueue {
 public:
  void push(Event event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
    arrived_.notify_one();
  }

  std::optional<Event> pop(Time deadline) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_until(lock, deadline, [this] { return !events_.empty(); })) {
      return std::nullopt;
    }
    Event event = std::move(events_.front());
    events_.pop_front();
    return event;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Event> events_;
};

}  // namespace crosstalk::protocol
