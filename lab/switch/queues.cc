#include "lab/switch/queues.h"

#include <algorithm>

namespace crosstalk::lab {

void Queues::push(Queued queued) {
  Queue& queue = queues_.at(queued.priority);
  queue.bytes += queued.frame.size();
  queue.frames.push_back(std::move(queued));
}

Queued Queues::take(Queue& queue) {
  Queued first = std::move(queue.frames.front());
  queue.frames.pop_front();
  queue.bytes -= first.frame.size();
  return first;
}

// Start-time fair queueing: a queue that was empty or paused has saved up no credit.
std::optional<Queued> Queues::pop(const Policy& policy, const ByPriority& paused) {
  std::optional<std::size_t> neediest;
  for (std::size_t priority = kPriorities; priority-- > 0;) {
    Queue& queue = queues_[priority];
    if (queue.frames.empty() || paused[priority]) {
      continue;
    }
    if (policy.weight[priority] == 0) {
      return take(queue);
    }
    queue.served = std::max(queue.served, progress_);
    if (!neediest || queue.served < queues_[*neediest].served) {
      neediest = priority;
    }
  }
  if (!neediest) {
    return std::nullopt;
  }
  Queue& queue = queues_[*neediest];
  progress_ = queue.served;
  queue.served += static_cast<double>(queue.frames.front().frame.size()) / policy.weight[*neediest];
  return take(queue);
}

}  // namespace crosstalk::lab
