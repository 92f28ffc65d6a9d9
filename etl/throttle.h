#pragma once

#include <boost/circular_buffer.hpp>

#include <vector>

#include "etl/engine.h"

namespace crosstalk::etl {

// Holds a thread's blocks back, and feeds them to its streams in turn at a steady rate.
class Throttle {
 public:
  Throttle(BitRate rate, std::size_t streams);

  void hold(std::size_t stream, Bytes bytes, Time now);
  // Whether it gave the engine anything.
  bool release(Engine& engine, Time now);
  Time next_release() const { return waiting_.empty() ? kNever : std::max(free_at_, retry_at_); }

 private:
  double nanos_per_byte_;
  Bytes portion_;
  std::vector<Bytes> held_;
  boost::circular_buffer<std::size_t> waiting_;
  Time free_at_;
  Time retry_at_;
};

}  // namespace crosstalk::etl
