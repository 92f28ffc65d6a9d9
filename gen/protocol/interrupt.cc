#include "gen/protocol/interrupt.h"

#include <sys/eventfd.h>

#include <atomic>
#include <csignal>

#include "core/util/error.h"

namespace crosstalk::protocol {
namespace {

std::atomic<bool> interrupt_caught = false;
std::atomic<int> interrupt_event = -1;

void on_interrupt(int /*signal*/) {
  const int saved_errno = errno;
  interrupt_caught = true;
  ::eventfd_write(interrupt_event, 1);
  errno = saved_errno;
}

int install_interrupt_handlers() {
  interrupt_event = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (interrupt_event < 0) {
    fail("cannot watch for signals: {}; raise `ulimit -n`", errno_text());
  }
  struct sigaction handler{};
  handler.sa_handler = on_interrupt;
  handler.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &handler, nullptr);
  ::sigaction(SIGTERM, &handler, nullptr);
  struct sigaction inherited{};
  ::sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) {
    ::sigaction(SIGHUP, &handler, nullptr);
  }
  return interrupt_event;
}

}  // namespace

int catch_interrupts() {
  static const int descriptor = install_interrupt_handlers();
  return descriptor;
}

bool was_interrupted() { return interrupt_caught; }

}  // namespace crosstalk::protocol
