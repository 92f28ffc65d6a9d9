#pragma once

#include <array>
#include <deque>
#include <optional>

#include "lab/switch/frame.h"
#include "lab/switch/layout.h"

namespace crosstalk::lab {

struct Queued {
  Frame frame;
  std::size_t priority = 0;
  std::optional<std::size_t> ingress;  // The port by which it came into this switch.
};

// One port's outgoing queues, and the choice among them.
class Queues {
 public:
  using ByPriority = std::array<bool, kPriorities>;

  void push(Queued queued);
  // Nothing if all that waits is paused.
  std::optional<Queued> pop(const Policy& policy, const ByPriority& paused);
  Bytes bytes(std::size_t priority) const { return queues_.at(priority).bytes; }

 private:
  struct Queue {
    std::deque<Queued> frames;
    Bytes bytes = 0;
    double served = 0;  // Bytes over weight, on the scale of `progress_`.
  };

  static Queued take(Queue& queue);

  std::array<Queue, kPriorities> queues_;
  double progress_ = 0;
};

}  // namespace crosstalk::lab
