#pragma once

#include <boost/lockfree/queue.hpp>

#include <cstring>
#include <deque>

#include "core/util/owned.h"
#include "etl/tcp/wire.h"

namespace crosstalk::etl::tcp {

// Passes frames that arrived on the wrong queue of a port to the thread that needs them, like
// Linux's RPS. These are ARP replies, and TCP on a port without working RSS. Only the start of a
// frame is copied, since the rest of the payload is never read.
class SoftwareSteering : NonMovable {
 public:
  struct FrameHead {
    std::array<std::byte, kWrittenBytes> head;
    std::uint32_t size;

    // The first thread verified the checksum and the length, so both are accepted here.
    Frame frame() const { return {std::span{head}.first(size), Checksums::good, 0xffff}; }
  };

  explicit SoftwareSteering(std::uint32_t queues) : rings_(queues) {}

  std::uint32_t queues() const { return static_cast<std::uint32_t>(rings_.size()); }

  // Returns false if that queue's ring is full.
  bool push(const Frame& frame, std::uint32_t queue) {
    FrameHead copy{.size = static_cast<std::uint32_t>(std::min(frame.bytes.size(), kWrittenBytes))};
    std::memcpy(copy.head.data(), frame.bytes.data(), copy.size);
    return rings_[queue].bounded_push(copy);
  }

  bool pop(std::uint32_t queue, FrameHead& copy) { return rings_[queue].pop(copy); }

 private:
  std::deque<boost::lockfree::queue<FrameHead, boost::lockfree::capacity<2048>>> rings_;
};

}  // namespace crosstalk::etl::tcp
