#pragma once

#include <map>
#include <set>
#include <span>

#include "core/plan/plan.h"
#include "gen/counters/update_timing.h"

// Turns one source's answers into traces, phase after phase. It has no I/O and no clock. For each
// phase:
//
//   recorder.begin_phase();
//   recorder.add(at, readings);  // From before the load begins, about once in each period.
//   recorder.end_load(at);
//   while (recorder.wants_more()) recorder.add(at, readings);
//   recorder.traces();

namespace crosstalk::counters {

class Recorder {
 public:
  // `period` is that of the answers; `refresh` is how often the source says that it updates.
  Recorder(Nanos period, std::optional<Nanos> refresh) : period_(period), stated_(refresh) {}

  // For ports that do not report their speed. No counter can rise faster than its link allows.
  void set_link_rates(std::map<PortId, BitRate> rates) { link_rates_ = std::move(rates); }

  // Forgets the traces. It keeps each counter's last value, and how often each device updates.
  void begin_phase();
  // One answer. A request that failed is an answer with no readings.
  void add(Nanos at, std::span<const Reading> readings);
  // A counter that is not known to have been updated after this time gives a lower bound.
  void end_load(Nanos at);
  // When to ask again, if that would still bring the end of the load into a counter. It waits for
  // one update, and never for a device that is too slow to count in this phase.
  std::optional<Nanos> wants_more() const;
  std::vector<CounterTrace> traces() const;

  // Says which port has lately been paused beyond the limit, if any has.
  std::optional<std::string> sustained_pause(const PauseLimit& limit,
                                             const std::set<PortId>& ignored = {}) const;

 private:
  struct Counter {
    std::string name;
    RawCounter raw;
  };
  struct PortHistory {
    std::string peer;
    std::map<std::pair<CounterKind, int>, Counter> counters;  // By meaning and priority.
  };
  struct Screened {
    CounterId id;
    ScreenedCounter counter;
  };
  // All that follows from this phase's answers so far.
  struct Assessment {
    std::vector<Screened> counters;
    std::map<std::string, UpdateTiming> devices;
  };

  std::vector<Screened> screen(const PortId& port, const PortHistory& history) const;
  const Assessment& assessment() const;
  std::optional<UpdateInterval> interval_for(const Screened& screened) const;
  CounterTrace trace_of(const Screened& screened) const;

  Nanos period_;
  std::optional<Nanos> stated_;
  std::map<PortId, BitRate> link_rates_;
  std::map<std::string, UpdateTiming> devices_;  // As earlier phases left them.

  std::vector<Nanos> times_;  // Of this phase's answers.
  std::map<PortId, PortHistory> ports_;
  std::optional<Nanos> load_end_;
  mutable std::optional<Assessment> assessment_;  // Made when needed, and dropped by an answer.
};

}  // namespace crosstalk::counters
