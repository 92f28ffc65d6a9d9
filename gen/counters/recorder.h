#pragma once

#include <map>
#include <set>
#include <span>

#include "core/plan/plan.h"
#include "gen/counters/update_timing.h"

// Turns the reads of one counter source into traces, one phase at a time. It has no I/O and no
// clock; a Sampler drives it like this:
//
//   recorder.begin_phase();
//   recorder.add(at, readings);  // About once in each period, from before the load begins.
//   recorder.end_load(at);
//   while (recorder.next_read_time()) recorder.add(at, readings);
//   recorder.traces();
//
// A counter that was not really observed must never pass for a zero. There are three dangers:
//
// - Impossible values, from resets and faulty exporters. screening.h removes them.
// - Slow counters. Many switches update theirs only every few seconds. UpdateTiming learns the
//   interval, and the trace dates each rise by the update instead of the read. Reading goes on
//   after the load until one more update has been seen. If none is, the trace has Gap::early_end,
//   and its total is a lower bound.
// - Stale counters. An exporter may keep serving old values. If a device's counters stop changing
//   under load, its traces end early or get no `refresh`, and the analysis does not trust them.

namespace crosstalk::counters {

// A kind of counter that a source has, and how often it is updated, if that is known yet.
struct FoundCounter {
  CounterKind counter_kind = CounterKind::bytes_sent;
  bool by_priority = false;
  std::optional<Nanos> refresh;

  auto operator<=>(const FoundCounter&) const = default;
};

class Recorder {
 public:
  // `period` is the time between reads. `refresh` is the source's stated update interval, if any.
  Recorder(Nanos period, std::optional<Nanos> refresh)
      : period_(period), stated_refresh_(refresh) {}

  // Sets the speeds of ports that do not report their own. They limit how fast a counter can rise.
  void set_link_rates(std::map<PortId, BitRate> rates) { link_rates_ = std::move(rates); }

  // Discards the traces, but keeps each counter's last value and each device's update interval.
  void begin_phase();
  // Records one read of the source. Pass no readings for a read that failed.
  void add(Nanos at, std::span<const Reading> readings);
  // A counter gives only a lower bound unless it is known to have been updated after this time.
  void end_load(Nanos at);
  // When to read again after the load, or nothing if that would not help. It waits for one update
  // of each counter, except on devices that are too slow to be useful in this phase.
  std::optional<Nanos> next_read_time() const;
  std::vector<CounterTrace> traces() const;
  // The intervals are those that are stated or that timestamps have shown. They need no load.
  std::set<FoundCounter> found_counters() const;

  // Returns the reason to abort the run, if a port has recently been paused beyond the limit.
  std::optional<std::string> sustained_pause(const PauseLimit& limit,
                                             const std::set<PortId>& ignored = {}) const;

 private:
  struct Counter {
    std::string name;
    RawCounter raw;
    std::optional<Nanos> stated_refresh;
    std::optional<Nanos> timestamp;  // The latest.
    bool timestamp_repeated = false;
  };
  struct PortHistory {
    std::string peer;
    // The keys are kind and priority.
    std::map<std::pair<CounterKind, int>, Counter> counters;
  };
  struct Screened {
    CounterId id;
    ScreenedCounter counter;
    std::optional<Nanos> stated_refresh;
  };
  // The screened counters and update intervals that follow from this phase's reads so far.
  struct Assessment {
    std::vector<Screened> counters;
    std::map<std::string, UpdateTiming> devices;
  };

  void add_timestamp(Counter& counter, Nanos timestamp);
  std::vector<Screened> screen(const PortId& port, const PortHistory& history) const;
  const Assessment& assessment() const;
  std::optional<UpdateInterval> interval_for(const Screened& screened) const;
  CounterTrace trace_of(const Screened& screened) const;

  Nanos period_;
  std::optional<Nanos> stated_refresh_;
  std::optional<Nanos> timestamp_interval_;  // No counter is updated more often than this.
  std::map<PortId, BitRate> link_rates_;
  // What earlier phases showed, by device name.
  std::map<std::string, UpdateTiming> devices_;

  std::vector<Nanos> times_;  // The time of each read in this phase.
  std::map<PortId, PortHistory> ports_;
  std::optional<Nanos> load_end_;
  mutable std::optional<Assessment> assessment_;  // A cache, which each new read clears.
};

}  // namespace crosstalk::counters
