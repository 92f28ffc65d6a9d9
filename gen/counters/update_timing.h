#pragma once

#include <map>
#include <set>

#include "gen/counters/screening.h"

// Learns how often a device updates its counters, from the reads in which they changed. Byte
// counters are the best evidence, because under load they change at every update. An error counter
// may never change, so it is assumed to update as often as they do. The Recorder uses the result to
// date each rise, to decide how long to read after the load, and to detect stale values.

namespace crosstalk::counters {

// An estimate of the time between two updates. It is only as precise as the spacing of the reads.
struct UpdateInterval {
  // The shortest time between two reads that each showed a new value.
  Nanos shortest_seen = Nanos::max();
  // The true interval cannot be longer than this.
  Nanos upper_bound = Nanos::max();

  // Keeps the minimum of each field.
  void narrow(const UpdateInterval& other);
};

// Unset unless the counter changed at least twice. `times` has the time of each read.
std::optional<UpdateInterval> interval_of(std::span<const ValueRun> runs,
                                          std::span<const Nanos> times);

class UpdateTiming {
 public:
  // Discards the times of changes, but keeps the intervals.
  void begin_phase();
  // A counter whose interval is stated shows only that the device is alive.
  void add(const CounterId& id, std::span<const ValueRun> runs, std::span<const Nanos> times,
           bool interval_is_stated);

  // The interval of the slowest group of byte counters; or, if no byte counter changed, of the
  // fastest counter. Unset if there were too few changes to tell.
  std::optional<UpdateInterval> interval() const;
  bool has_byte_counters() const { return has_byte_counters_; }
  std::optional<Nanos> last_change() const;
  // The longest time without any change that this phase's traffic pattern can explain.
  Nanos longest_normal_silence() const;

 private:
  // A direction, and whether the counters are per port or per priority. Switches update these
  // groups at different rates.
  using ByteCounterGroup = std::pair<CounterKind, bool>;

  std::map<ByteCounterGroup, std::optional<UpdateInterval>> byte_intervals_;
  std::optional<UpdateInterval> shortest_interval_;
  std::set<Nanos> change_times_;
  bool has_byte_counters_ = false;
};

}  // namespace crosstalk::counters
