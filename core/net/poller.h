#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>

#include "core/util/file_descriptor.h"

// A wrapper for epoll that never blocks. Its own descriptor is readable while any watched
// descriptor is ready, so a thread can sleep on that.

namespace crosstalk {

class Poller {
 public:
  static constexpr std::size_t kBatch = 64;

  Poller();

  void watch(int descriptor, std::uint32_t events, std::uint64_t tag);
  void change(int descriptor, std::uint32_t events, std::uint64_t tag);
  void forget(int descriptor);

  // Returns up to kBatch events. The span is valid until the next call.
  std::span<const epoll_event> ready();
  int descriptor() const { return epoll_.get(); }

 private:
  void control(int operation, int descriptor, std::uint32_t events, std::uint64_t tag);

  FileDescriptor epoll_;
  std::array<epoll_event, kBatch> events_{};
};

}  // namespace crosstalk
