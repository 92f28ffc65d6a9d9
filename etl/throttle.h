#pragma once

#include <boost/circular_buffer.hpp>

#include <limits>
#include <vector>

#include "etl/engine.h"

namespace crosstalk::etl {

// Holds a thread's blocks back, and feeds them to its streams in turn at a steady rate.
class Throttle {
 public:
  Throttle(BitRate rate, std::size_t streams);

  // For staging: while more than this is buffered, blocks go at once.
  void limit_buffer(Bytes capacity) { capacity_ = capacity; }
  // Bytes are buffered when their burst begins, and held when their block may be sent.
  void buffer(Bytes bytes) { buffered_ += bytes; }
  void hold(std::size_t stream, Bytes bytes, Time now);
  // Whether it gave the engine anything.
  bool release(Engine& engine, Time now);
  Time next_release() const;
  Bytes spilled() const { return spilled_; }

 private:
  double nanos_per_byte_;
  Bytes portion_;
  std::vector<Bytes> held_;
  boost::circular_buffer<std::size_t> waiting_;
  Time free_at_;
  Time retry_at_;
  Bytes capacity_ = std::numeric_limits<Bytes>::max();
  Bytes buffered_ = 0;
  Bytes spilled_ = 0;
};

}  // namespace crosstalk::etl
