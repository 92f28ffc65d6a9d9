#pragma once

#include <boost/circular_buffer.hpp>

#include <limits>
#include <optional>

#include "core/runtime/workload.h"
#include "core/util/random.h"

namespace crosstalk::etl {

// Enforces a thread's share of `bytes_in_flight`. Streams queue here for permission to put their
// next block in flight, and are admitted in order. The sender uses it in push mode, and the
// receiver in pull mode.
class InFlightLimiter {
 public:
  InFlightLimiter(const WorkloadPlan& workload, std::size_t streams) : waiting_(streams) {
    if (const auto limit = std::get<ShuffleSpec>(workload.spec).bytes_in_flight) {
      limit_ = *limit / workload.threads;
    }
  }

  // The stream must not already be in the queue.
  void enqueue(std::size_t stream) { waiting_.push_back(stream); }
  void enqueue_anywhere(std::size_t stream, Random& random) {
    const auto place = static_cast<std::ptrdiff_t>(random.below(waiting_.size() + 1));
    waiting_.insert(waiting_.begin() + place, stream);
  }

  // Dequeues and returns the first stream if its next block fits within the limit. `size_of`
  // returns the size of a stream's next block.
  template <typename SizeOf>
  std::optional<std::size_t> try_admit(SizeOf size_of) {
    if (waiting_.empty() || size_of(waiting_.front()) > limit_ - in_flight_) {
      return std::nullopt;
    }
    const std::size_t stream = waiting_.front();
    waiting_.pop_front();
    in_flight_ += size_of(stream);
    return stream;
  }

  // Call it when an admitted block has been delivered.
  void release(Bytes block) { in_flight_ -= block; }

 private:
  boost::circular_buffer<std::size_t> waiting_;
  Bytes limit_ = std::numeric_limits<Bytes>::max();
  Bytes in_flight_ = 0;
};

}  // namespace crosstalk::etl
