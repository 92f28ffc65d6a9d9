#pragma once

#include "etl/block_turns.h"
#include "etl/engine.h"
#include "etl/pattern.h"

namespace crosstalk::etl {

// The receiving half of one thread. All that it is given must outlive it.
class Inbox : NonMovable {
 public:
  Inbox(const WorkloadPlan& workload, const Pattern& pattern, Engine& engine);

  // Gives how many of the bytes were payload.
  Bytes take(std::size_t stream, Bytes bytes);
  // Whether it asked for any.
  bool pull_blocks();
  bool is_between_parts(std::size_t stream) const { return !at(stream).in_part; }

 private:
  struct Stream {
    Blocks unasked;
    Blocks arriving;
    Bytes arrived = 0;  // Of that block.
    bool in_part = false;
  };

  Stream& at(std::size_t stream) { return streams_[stream - first_]; }
  const Stream& at(std::size_t stream) const { return streams_[stream - first_]; }

  Engine& engine_;
  std::size_t first_;
  bool pulls_;
  std::vector<Stream> streams_;
  BlockTurns turns_;
};

}  // namespace crosstalk::etl
