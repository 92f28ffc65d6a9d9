#pragma once

#include <boost/circular_buffer.hpp>

#include <optional>
#include <vector>

#include "etl/engine.h"
#include "etl/shared_rate.h"

namespace crosstalk::etl {

// Limits a sender to its `rate`. It holds one thread's blocks back, and releases them to the engine
// a quantum at a time, round-robin over the streams. The rate is shared by all of the sender's
// threads (see SharedRate).
class Throttle {
 public:
  // `shared` must outlive this object. Buffered bytes in excess of `staging` "spill": they are sent
  // at once, regardless of the rate.
  Throttle(BitRate rate, std::optional<Bytes> staging, SharedRate& shared, std::size_t streams);

  // Call buffer() when a burst begins, and hold() when one of its blocks is ready to be sent.
  void buffer(Bytes bytes) { shared_.add_buffered(bytes); }
  void hold(std::size_t stream, Bytes bytes, Time now);
  // Returns whether it passed any bytes to the engine.
  bool release(Engine& engine, Time now);
  Time next_release() const;
  Bytes spilled() const { return spilled_; }

 private:
  Nanos time_for(Bytes bytes) const;
  Bytes overflow() const;
  void reserve_quantum(Time now);
  bool release_to(std::size_t stream, Engine& engine, Time now);

  SharedRate& shared_;
  double nanos_per_byte_;
  Bytes quantum_;
  Bytes capacity_;
  std::vector<Bytes> held_;
  boost::circular_buffer<std::size_t> waiting_;
  Bytes reserved_ = 0;  // What this thread may send from `reserved_at_` on.
  Time reserved_at_;
  Time retry_at_;
  Bytes spilled_ = 0;
};

}  // namespace crosstalk::etl
