#pragma once

#include <mutex>
#include <thread>

#include "core/owned.h"
#include "gen/counters/recorder.h"

namespace crosstalk::counters {

// Reads sources on a thread of its own. One that fails costs its counters and a warning.
class Sampler : Pinned {
 public:
  // The thread keeps to `cpu`, if that is given.
  Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
          std::optional<std::uint32_t> cpu);

  // While it is not running: these ports never pull the brake.
  void ignore(const std::set<PortId>& ports) { ignored_.insert(ports.begin(), ports.end()); }
  // Reads at once, and then about once in each period. Times are counted from `origin`.
  void start(Time origin);
  // Throws a Brake if a port has been paused beyond the limit.
  void check() const;
  // Ends with one more reading, without waiting for it.
  void wind_up() { thread_.request_stop(); }
  // Waits for that. Empty if it was not started.
  Sampled finish();

 private:
  struct Watched {
    Source source;
    Recorder recorder;
    std::string failure;  // The first in this phase.
    bool answering = true;
  };

  void run(const std::stop_token& stop, Time origin);
  void read(Watched& watched, Time origin);

  std::vector<Watched> watched_;
  Nanos period_;
  std::optional<PauseLimit> limit_;
  std::set<PortId> ignored_;
  std::optional<std::uint32_t> cpu_;

  mutable std::mutex mutex_;
  std::optional<std::string> alarm_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace crosstalk::counters
