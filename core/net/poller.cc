#include "core/net/poller.h"

#include <algorithm>

#include "core/util/error.h"

namespace crosstalk {

Poller::Poller() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) {
    fail("cannot create an epoll set: {}; raise the agent's `ulimit -n`", errno_text());
  }
}

void Poller::watch(int descriptor, std::uint32_t events, std::uint64_t tag) {
  control(EPOLL_CTL_ADD, descriptor, events, tag);
}

void Poller::change(int descriptor, std::uint32_t events, std::uint64_t tag) {
  control(EPOLL_CTL_MOD, descriptor, events, tag);
}

void Poller::forget(int descriptor) { control(EPOLL_CTL_DEL, descriptor, 0, 0); }

void Poller::control(int operation, int descriptor, std::uint32_t events, std::uint64_t tag) {
  epoll_event event{.events = events, .data = {.u64 = tag}};
  if (::epoll_ctl(epoll_.get(), operation, descriptor, &event) != 0) {
    fail("cannot watch a socket: {}; raise fs.epoll.max_user_watches", errno_text());
  }
}

std::span<const epoll_event> Poller::ready() {
  const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
  return std::span{events_}.first(std::max(count, 0));
}

}  // namespace crosstalk
