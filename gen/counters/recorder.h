#pragma once

#include <map>
#include <set>
#include <span>

#include "core/plan.h"
#include "gen/counters/source.h"

namespace crosstalk::counters {

// Turns one source's readings into traces, phase after phase. It has no I/O and no clock.
class Recorder {
 public:
  // `period` is that of the readings; `refresh` is what the source states of itself.
  Recorder(Nanos period, std::optional<Nanos> refresh) : period_(period), stated_(refresh) {}

  // Forgets the traces, and keeps what it has learnt of the source's refresh.
  void begin_phase();
  void add(Nanos at, std::span<const Reading> readings);
  std::vector<Trace> traces() const;

  // Says which port has lately been paused beyond the limit, if any has.
  std::optional<std::string> sustained_pause(const PauseLimit& limit,
                                             const std::set<PortId>& ignored = {}) const;

 private:
  struct Track {
    Trace trace;
    std::uint64_t raw = 0;
    std::optional<Nanos> changed_at;
    std::optional<Nanos> least_gap;  // Between two of its changes in this phase.
  };
  // Byte counters of one direction, by port or by priority. Switches renew those at different
  // rates.
  using Group = std::pair<Meaning, bool>;

  void note_change(Track& track, Nanos at);
  std::optional<Nanos> refresh() const;
  bool may_be_stale() const;

  Nanos period_;
  std::optional<Nanos> stated_;
  std::map<CounterId, Track> tracks_;
  std::vector<Nanos> renewals_;  // The readings at which any counter had changed.

  // The least time between two changes of a counter.
  std::map<Group, std::optional<Nanos>> least_gap_of_bytes_;
  std::optional<Nanos> least_gap_of_any_;
};

}  // namespace crosstalk::counters
