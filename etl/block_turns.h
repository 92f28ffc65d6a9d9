#pragma once

#include <boost/circular_buffer.hpp>

#include <limits>
#include <optional>

#include "core/runtime/workload.h"

namespace crosstalk::etl {

// Streams that take turns to put a block in flight, within a thread's share of `bytes_in_flight`.
class BlockTurns {
 public:
  BlockTurns(const WorkloadPlan& workload, std::size_t streams) : waiting_(streams) {
    if (const auto limit = std::get<ShuffleSpec>(workload.spec).bytes_in_flight) {
      limit_ = *limit / workload.threads;
    }
  }

  // A stream waits at most once at a time.
  void wait(std::size_t stream) { waiting_.push_back(stream); }

  // The stream whose turn it is, if its block fits. `size_of` gives a stream's next block.
  template <typename SizeOf>
  std::optional<std::size_t> take(SizeOf size_of) {
    if (waiting_.empty() || size_of(waiting_.front()) > limit_ - in_flight_) {
      return std::nullopt;
    }
    const std::size_t stream = waiting_.front();
    waiting_.pop_front();
    in_flight_ += size_of(stream);
    return stream;
  }

  void land(Bytes block) { in_flight_ -= block; }

 private:
  boost::circular_buffer<std::size_t> waiting_;
  Bytes limit_ = std::numeric_limits<Bytes>::max();
  Bytes in_flight_ = 0;
};

}  // namespace crosstalk::etl
