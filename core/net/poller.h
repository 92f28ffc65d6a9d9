#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>

#include "core/util/file_descriptor.h"

namespace crosstalk {

// An epoll set that never blocks. Its own descriptor is readable while any member is ready.
class Poller {
 public:
  static constexpr std::size_t kBatch = 64;

  Poller();

  void watch(int descriptor, std::uint32_t events, std::uint64_t tag);
  void change(int descriptor, std::uint32_t events, std::uint64_t tag);
  void forget(int descriptor);

  // Valid until the next call.
  std::span<const epoll_event> ready();
  int descriptor() const { return epoll_.get(); }

 private:
  void control(int operation, int descriptor, std::uint32_t events, std::uint64_t tag);

  FileDescriptor epoll_;
  std::array<epoll_event, kBatch> events_{};
};

}  // namespace crosstalk
