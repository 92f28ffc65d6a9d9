#pragma once

#include <map>
#include <set>
#include <span>

#include "core/results/traces.h"

// Reduces the readings of NIC and switch counters to a total and a rate for each kind of phase, and
// records which counters were incomplete or unusable.

namespace crosstalk::analysis {

// How much one counter rose in all phases of one kind.
struct CounterDelta {
  double total = 0;  // The whole rise, including warm-up and drain.
  double rate = 0;   // The rise per second of measured time, or a gauge's mean.
  bool lower_bound = false;
  std::string name;  // The vendor's name for the counter.

  // For a counter of nanoseconds, returns its share of the measured time.
  double share() const;
};
using MaybeDelta = std::optional<CounterDelta>;

// Returns the larger of two readings of the same events, such as a NIC's and its switch port's. The
// result is absent only if both are.
MaybeDelta greater(const MaybeDelta& one, const MaybeDelta& other);
// Adds the readings of different events. The result is absent only if both are.
MaybeDelta sum(const MaybeDelta& one, const MaybeDelta& other);

inline double total_of(const MaybeDelta& delta) { return delta ? delta->total : 0; }
inline double rate_of(const MaybeDelta& delta) { return delta ? delta->rate : 0; }
inline bool is_zero(const MaybeDelta& delta) {
  return delta && delta->total == 0 && !delta->lower_bound;
}

// Returns text that continues "the counters of PORT", such as "were reset during a phase".
std::string_view text_of(Gap gap);

// The counters of all phases of one kind: one workload's phases alone, or the phases together.
class CounterTotals {
 public:
  // Adds one phase's traces. Rates are taken between `from` and `to`.
  void add(std::span<const CounterTrace> traces, Nanos from, Nanos to);

  // Returns exactly that counter, without combining priorities.
  MaybeDelta find(const CounterId& id) const;
  // Returns the count for one priority, or for all if none is given. If the port does not count by
  // priority, this returns the count for all its traffic.
  MaybeDelta at(const PortId& port, CounterKind counter_kind,
                std::optional<int> priority = {}) const;

  std::vector<CounterId> ids() const;
  bool counts_by_priority() const;
  bool counts_pauses_by_priority(const PortId& port) const;
  // Every port that was read, with its peer if it reported one.
  const std::map<PortId, std::string>& ports() const { return ports_; }
  // The reason why a port's counters could not be used in some phase.
  const std::map<PortId, std::string>& doubts() const { return doubts_; }
  // The reason why a port's counters give only a lower bound.
  const std::map<PortId, Gap>& gaps() const { return gaps_; }
  // Whether the port has this counter, for that priority or the whole port, but no phase could use
  // it.
  bool is_left_out(const PortId& port, CounterKind counter_kind,
                   std::optional<int> priority = {}) const;
  // The switches that gave no counters in some phase.
  const std::set<std::string>& silent_switches() const { return silent_switches_; }

 private:
  struct Sum {
    CounterDelta delta;
    std::size_t phases = 0;
  };

  MaybeDelta delta_of(const CounterTrace& trace, Nanos from, Nanos to);

  std::map<CounterId, Sum> sums_;
  std::set<CounterId> left_out_;
  std::map<PortId, std::string> ports_;
  std::map<PortId, std::string> doubts_;
  std::map<PortId, Gap> gaps_;
  std::set<std::string> silent_switches_;
  std::size_t phases_ = 0;
};

// Returns the workload's packets that reached a NIC and were then dropped by the NIC or its host.
MaybeDelta drops_in_host(const CounterTotals& counter_totals, const PortId& nic, bool over_rdma,
                         std::optional<int> priority);

}  // namespace crosstalk::analysis
