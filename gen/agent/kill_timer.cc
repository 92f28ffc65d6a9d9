#include "gen/agent/kill_timer.h"

#include <csignal>

#include "core/util/error.h"

namespace crosstalk::agent {

KillTimer::KillTimer() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
    throw Error(
        Problem{fmt::format("cannot create the timer that limits the load: {}", errno_text()),
                "raise the agent's `ulimit -i`"});
  }
}

KillTimer::~KillTimer() { ::timer_delete(timer_); }

void KillTimer::kill_at(Time time) {
  const Nanos since_boot = time.time_since_epoch();  // Clock is CLOCK_MONOTONIC.
  const itimerspec once{
      .it_value = {.tv_sec = since_boot / 1s, .tv_nsec = (since_boot % 1s).count()}};
  ::timer_settime(timer_, TIMER_ABSTIME, &once, nullptr);
}

void KillTimer::cancel() {
  const itimerspec never{};
  ::timer_settime(timer_, 0, &never, nullptr);
}

}  // namespace crosstalk::agent
