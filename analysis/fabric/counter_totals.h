#pragma once

#include <map>
#include <set>
#include <span>

#include "core/results/traces.h"

namespace crosstalk::analysis {

// What one counter saw in like phases.
struct CounterDelta {
  double total = 0;  // Through all their load, with warm-up and drain.
  double rate = 0;   // Each second of their measured time; or a gauge's mean.
  bool lower_bound = false;
  std::string name;  // The vendor's.

  // Of the measured time, if it counts nanoseconds.
  double share() const;
};
using MaybeDelta = std::optional<CounterDelta>;

// Of two witnesses to one thing, and of two things. Absent only if both are.
MaybeDelta greater(const MaybeDelta& one, const MaybeDelta& other);
MaybeDelta sum(const MaybeDelta& one, const MaybeDelta& other);

inline double total_of(const MaybeDelta& delta) { return delta ? delta->total : 0; }
inline double rate_of(const MaybeDelta& delta) { return delta ? delta->rate : 0; }
inline bool is_zero(const MaybeDelta& delta) {
  return delta && delta->total == 0 && !delta->lower_bound;
}

// Follows "the counters of a port", as in "were reset".
std::string_view text_of(Gap gap);

// The counters of like phases: a workload's alone, or those together.
class CounterTotals {
 public:
  // One phase's, which count between `from` and `to`.
  void add(std::span<const CounterTrace> traces, Nanos from, Nanos to);

  // Just that counter.
  MaybeDelta find(const CounterId& id) const;
  // What bears on one priority; without one, on any. A port that does not count by priority answers
  // for all its traffic.
  MaybeDelta at(const PortId& port, CounterKind counter_kind,
                std::optional<int> priority = {}) const;

  std::vector<CounterId> ids() const;
  bool counts_by_priority() const;
  // Every port that was read, with its peer if it told one.
  const std::map<PortId, std::string>& ports() const { return ports_; }
  // Why a port's counters were read and yet left out of a phase.
  const std::map<PortId, std::string>& doubts() const { return doubts_; }
  // Why a port's counters give only a lower bound.
  const std::map<PortId, Gap>& gaps() const { return gaps_; }
  // Whether the port has such a counter, in that priority or as a whole, that no phase could use.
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

// The packets of a workload that reached a NIC, and that the NIC or its host then dropped.
MaybeDelta drops_in_host(const CounterTotals& counter_totals, const PortId& nic, bool over_rdma,
                         std::optional<int> priority);

}  // namespace crosstalk::analysis
