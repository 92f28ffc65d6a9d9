#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/util/owned.h"
#include "gen/counters/recorder.h"

namespace crosstalk::counters {

// Reads counter sources periodically on its own thread, and records each in a Recorder. For each
// phase call start(), then check() while the load runs, then end_load() and finish(). A source that
// fails produces a warning instead of counters. The destructor abandons any sampling.
class Sampler : NonMovable {
 public:
  // The thread is pinned to `cpu`, if one is given.
  Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
          std::optional<std::uint32_t> cpu);

  // Pauses on these ports never abort the run. Call it only while the sampler is stopped.
  void ignore(const std::set<PortId>& ports) { ignored_.insert(ports.begin(), ports.end()); }
  // See Recorder::set_link_rates(). Call it only while the sampler is stopped.
  void set_link_rates(const std::map<PortId, BitRate>& rates);
  // Reads at once, and then about once in each period. Times are counted from `origin`.
  void start(Time origin);
  // Throws a SafetyAbort if a port has been paused beyond the limit.
  void check() const;

  // The next three functions end the sampling in different ways, and none of them waits.
  //
  // Call this when the load has drained. Sampling goes on until each source has updated once more.
  void end_load();
  // Ends the sampling after one more read, unless end_load() was called first.
  void end_after_one_read();
  // Ends the sampling at once, even in the middle of a request.
  void abandon() { thread_.request_stop(); }

  // Returns whether finish() would return without waiting.
  bool has_ended() const { return ended_; }
  // Waits for the sampling to end, and returns its traces and warnings. If it has not been told to
  // end, it makes one more read. The result is empty if it was never started.
  SampledCounters finish();
  // Call it only while the sampler is stopped.
  std::set<FoundCounter> found_counters() const;

 private:
  struct SourceState {
    Source source;
    Recorder recorder;
    std::string first_failure;
    std::size_t failures_in_a_row = 0;
  };
  struct StopRequest {
    Time at;
    bool awaits_updates = false;
  };

  void end(StopRequest stop_request);
  std::optional<StopRequest> read_during_load(const std::stop_token& stop, Time origin);
  void read_after_load(const std::stop_token& stop, Time origin, const StopRequest& stop_request);
  void read(SourceState& state, const std::stop_token& stop, Time origin);

  std::vector<SourceState> sources_;
  Nanos period_;
  std::optional<PauseLimit> limit_;
  std::set<PortId> ignored_;
  std::optional<std::uint32_t> cpu_;

  mutable std::mutex mutex_;
  std::condition_variable_any wakeup_;
  std::optional<std::string> abort_reason_;
  std::optional<StopRequest> stop_request_;
  std::atomic<bool> ended_ = true;
  // It is declared last, so that it is joined before the rest is destroyed.
  std::jthread thread_;
};

}  // namespace crosstalk::counters
