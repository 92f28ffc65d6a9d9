#pragma once

#include <array>
#include <deque>
#include <optional>

#include "lab/switch/frame.h"
#include "lab/switch/layout.h"

// Queueing and scheduling at a port of the lab's software switch.

namespace crosstalk::lab {

struct QueuedFrame {
  Frame frame;
  std::size_t priority = 0;
  std::optional<std::size_t> ingress;  // The port on which it entered this switch.
};

// One port's egress queues, one for each priority, and their scheduler.
class EgressQueues {
 public:
  using ByPriority = std::array<bool, kPriorities>;

  void push(QueuedFrame queued);
  // Returns the next frame to send, or nothing if all queues are empty or paused.
  std::optional<QueuedFrame> pop(const Policy& policy, const ByPriority& paused);
  Bytes bytes(std::size_t priority) const { return queues_.at(priority).bytes; }

 private:
  struct Queue {
    std::deque<QueuedFrame> frames;
    Bytes bytes = 0;
    double virtual_start = 0;  // Bytes sent divided by weight.
  };

  static QueuedFrame take(Queue& queue);

  std::array<Queue, kPriorities> queues_;
  double virtual_time_ = 0;
};

}  // namespace crosstalk::lab
