#pragma once

#include <map>
#include <set>

#include "gen/counters/screening.h"

// Learns how often one device updates its counters, from the answers in which they changed. Under
// load, bytes change at every update. Errors may never change, and so say nothing about it.

namespace crosstalk::counters {

// The time between two updates. It is known only as well as the answers are spaced.
struct UpdateInterval {
  Nanos shortest_seen = Nanos::max();
  Nanos upper_bound = Nanos::max();

  void narrow(const UpdateInterval& other);
};

// Unset unless the counter changed at least twice. `times` are those of the answers.
std::optional<UpdateInterval> interval_of(std::span<const ValueRun> runs,
                                          std::span<const Nanos> times);

class UpdateTiming {
 public:
  // Forgets when counters changed, and keeps the intervals.
  void begin_phase();
  void add(const CounterId& id, std::span<const ValueRun> runs, std::span<const Nanos> times);

  // That of the slowest kind of byte counter; without those, of the quickest counter.
  std::optional<UpdateInterval> interval() const;
  bool has_bytes() const { return has_bytes_; }
  std::optional<Nanos> last_change() const;
  // The longest time without any change that this phase's traffic would explain.
  Nanos longest_normal_silence() const;

 private:
  // Byte counters of one direction, by port or by priority. Switches update those at different
  // rates.
  using Group = std::pair<CounterKind, bool>;

  std::map<Group, std::optional<UpdateInterval>> of_bytes_;
  std::optional<UpdateInterval> of_any_;
  std::set<Nanos> changes_;
  bool has_bytes_ = false;
};

}  // namespace crosstalk::counters
