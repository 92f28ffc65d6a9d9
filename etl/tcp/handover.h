#pragma once

#include <boost/lockfree/queue.hpp>

#include <cstring>
#include <deque>

#include "core/util/owned.h"
#include "etl/tcp/wire.h"

namespace crosstalk::etl::tcp {

// Carries packets that arrived on the wrong queue of a port to the thread that owns them: ARP's
// answers, and flows on a port that cannot be steered. Only the head of a frame matters.
class Handover : NonMovable {
 public:
  struct Parcel {
    std::array<std::byte, kWrittenBytes> head;
    std::uint32_t size;

    // It was checked before it was passed on.
    Frame frame() const { return {std::span{head}.first(size), Checksums::good, 0xffff}; }
  };

  explicit Handover(std::uint32_t queues) : inboxes_(queues) {}

  std::uint32_t queues() const { return static_cast<std::uint32_t>(inboxes_.size()); }

  // False if that queue's thread has fallen too far behind.
  bool pass(const Frame& frame, std::uint32_t queue) {
    Parcel parcel{.size = static_cast<std::uint32_t>(std::min(frame.bytes.size(), kWrittenBytes))};
    std::memcpy(parcel.head.data(), frame.bytes.data(), parcel.size);
    return inboxes_[queue].bounded_push(parcel);
  }

  bool take(std::uint32_t queue, Parcel& parcel) { return inboxes_[queue].pop(parcel); }

 private:
  std::deque<boost::lockfree::queue<Parcel, boost::lockfree::capacity<2048>>> inboxes_;
};

}  // namespace crosstalk::etl::tcp
