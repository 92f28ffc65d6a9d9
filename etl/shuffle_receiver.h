#pragma once

#include "etl/engine.h"
#include "etl/in_flight_limiter.h"
#include "etl/pattern.h"

namespace crosstalk::etl {

// The receiving side of the shuffle protocol (see shuffle.h) on one thread. It counts incoming
// bytes against the expected blocks, sends confirmations, and in pull mode requests blocks. The
// constructor's arguments must outlive it.
class ShuffleReceiver : NonMovable {
 public:
  ShuffleReceiver(const Assignment& assignment, const Pattern& pattern, Engine& engine);

  // Handles received bytes, and returns how many of them were payload.
  Bytes on_data(std::size_t stream, Bytes bytes);
  // Requests as many blocks as `bytes_in_flight` allows. Returns whether it requested any.
  bool request_blocks();
  bool is_between_parts(std::size_t stream) const { return !at(stream).in_part; }

 private:
  struct Stream {
    BlockCursor next_to_request;
    BlockCursor receiving;
    Bytes received_of_block = 0;
    bool in_part = false;
  };

  Stream& at(std::size_t stream) { return streams_[stream - first_stream_]; }
  const Stream& at(std::size_t stream) const { return streams_[stream - first_stream_]; }

  Engine& engine_;
  std::size_t first_stream_;
  bool pull_mode_;
  std::vector<Stream> streams_;
  InFlightLimiter limiter_;
  Random random_;
};

}  // namespace crosstalk::etl
