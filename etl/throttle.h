#pragma once

#include <boost/circular_buffer.hpp>

#include <optional>
#include <vector>

#include "etl/engine.h"
#include "etl/shared_rate.h"

namespace crosstalk::etl {

// Holds a thread's blocks back, and feeds them to its streams in turn, so that all of the sender's
// threads together keep to `rate`.
class Throttle {
 public:
  // `shared` must outlive this. While more than `staging` is buffered, blocks go at once.
  Throttle(BitRate rate, std::optional<Bytes> staging, SharedRate& shared, std::size_t streams);

  // Bytes are buffered when their burst begins, and held when their block may be sent.
  void buffer(Bytes bytes) { shared_.add_buffered(bytes); }
  void hold(std::size_t stream, Bytes bytes, Time now);
  // Whether it gave the engine anything.
  bool release(Engine& engine, Time now);
  Time next_release() const;
  Bytes spilled() const { return spilled_; }

 private:
  Bytes overflow() const;
  void reserve_portion(Time now);
  bool release_to(std::size_t stream, Engine& engine, Time now);

  SharedRate& shared_;
  double nanos_per_byte_;
  Bytes portion_;
  Bytes capacity_;
  std::vector<Bytes> held_;
  boost::circular_buffer<std::size_t> waiting_;
  Bytes reserved_ = 0;  // What this thread may send from `reserved_at_` on.
  Time reserved_at_;
  Time retry_at_;
  Bytes spilled_ = 0;
};

}  // namespace crosstalk::etl
