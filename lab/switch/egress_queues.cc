#include "lab/switch/egress_queues.h"

#include <algorithm>

namespace crosstalk::lab {

void EgressQueues::push(QueuedFrame queued) {
  Queue& queue = queues_.at(queued.priority);
  queue.bytes += queued.frame.size();
  queue.frames.push_back(std::move(queued));
}

QueuedFrame EgressQueues::take(Queue& queue) {
  QueuedFrame first = std::move(queue.frames.front());
  queue.frames.pop_front();
  queue.bytes -= first.frame.size();
  return first;
}

// Start-time fair queueing. A queue gains no credit while it is empty or paused.
std::optional<QueuedFrame> EgressQueues::pop(const Policy& policy, const ByPriority& paused) {
  std::optional<std::size_t> chosen;
  for (std::size_t priority = kPriorities; priority-- > 0;) {
    Queue& queue = queues_[priority];
    if (queue.frames.empty() || paused[priority]) {
      continue;
    }
    if (policy.weight[priority] == 0) {
      return take(queue);
    }
    queue.virtual_start = std::max(queue.virtual_start, virtual_time_);
    if (!chosen || queue.virtual_start < queues_[*chosen].virtual_start) {
      chosen = priority;
    }
  }
  if (!chosen) {
    return std::nullopt;
  }
  Queue& queue = queues_[*chosen];
  virtual_time_ = queue.virtual_start;
  queue.virtual_start +=
      static_cast<double>(queue.frames.front().frame.size()) / policy.weight[*chosen];
  return take(queue);
}

}  // namespace crosstalk::lab
