#pragma once

#include <ctime>

#include "core/util/clock.h"
#include "core/util/owned.h"

// The last limit on a worker's load. The kernel kills the process at the given time, so the limit
// holds even if the thread that should stop the load is blocked, for example in a driver. The
// process's sockets, queue pairs and DPDK ports close with it.

namespace crosstalk::agent {

class KillTimer : NonMovable {
 public:
  KillTimer();
  ~KillTimer();

  // Replaces any earlier time.
  void kill_at(Time time);
  void cancel();

 private:
  timer_t timer_{};
};

}  // namespace crosstalk::agent
