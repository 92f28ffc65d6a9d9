#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/util/owned.h"
#include "gen/counters/recorder.h"

namespace crosstalk::counters {

// Reads sources on a thread of its own. One that fails costs its counters and a warning. Destroying
// a sampler abandons it.
class Sampler : NonMovable {
 public:
  // The thread keeps to `cpu`, if that is given.
  Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
          std::optional<std::uint32_t> cpu);

  // While it is not running: these ports never pull the brake.
  void ignore(const std::set<PortId>& ports) { ignored_.insert(ports.begin(), ports.end()); }
  // While it is not running: see Recorder.
  void set_link_rates(const std::map<PortId, BitRate>& rates);
  // Reads at once, and then about once in each period. Times are counted from `origin`.
  void start(Time origin);
  // Throws a SafetyAbort if a port has been paused beyond the limit.
  void check() const;

  // These three end the sampling, and return at once.
  // The load has drained. It reads on until each source has been updated once more.
  void end_load();
  // It ends with one more reading, unless end_load() came first.
  void wind_up();
  // It ends at once, even in the middle of a request.
  void abandon() { thread_.request_stop(); }

  // Whether finish() would return without waiting.
  bool has_ended() const { return ended_; }
  // Winds up, and waits for the end. Empty if it was not started.
  Sampled finish();

 private:
  struct Watched {
    Source source;
    Recorder recorder;
    std::string failure;  // The first in this phase.
    std::size_t failures_in_a_row = 0;
  };
  struct StopRequest {
    Time at;
    bool awaits_updates = false;
  };

  void end(StopRequest stop_request);
  std::optional<StopRequest> read_until_ending(const std::stop_token& stop, Time origin);
  void read_after_load(const std::stop_token& stop, Time origin, const StopRequest& stop_request);
  void read(Watched& watched, const std::stop_token& stop, Time origin);

  std::vector<Watched> watched_;
  Nanos period_;
  std::optional<PauseLimit> limit_;
  std::set<PortId> ignored_;
  std::optional<std::uint32_t> cpu_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  std::optional<std::string> alarm_;
  std::optional<StopRequest> stop_request_;
  std::atomic<bool> ended_ = true;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace crosstalk::counters
