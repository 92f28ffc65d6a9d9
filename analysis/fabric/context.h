#pragma once

#include "analysis/fabric/fabric_load.h"
#include "analysis/fabric/uplinks.h"

namespace crosstalk::analysis {

constexpr Condition condition_of(PhaseKind phase) {
  return phase == PhaseKind::alone ? &WorkloadSeries::alone : &WorkloadSeries::together;
}

// Like phases, with their counters.
struct PhaseGroup {
  std::string name;  // "training alone", "together".
  std::vector<std::uint32_t> workloads;
  CounterTotals counter_totals;
  std::optional<FabricLoad> load;  // In the round in which its first workload was slowest.
  double slowest_mean = 0;
};

// An RDMA collective's paths, through the rounds.
struct UplinkHistory {
  struct Round {
    Crossing busiest;
    double ratio = 0;  // Of its bytes to those under ideal spraying.
  };

  void add(std::uint32_t round, UplinkUse use);

  std::map<std::uint32_t, Round> traced;
  UplinkUse worst;  // Of the round with the greatest ratio.
  std::uint32_t worst_round = 0;
  std::optional<Steering> steering;
};

// All that a run has observed.
struct Observations {
  explicit Observations(const Plan& plan);

  std::vector<WorkloadSeries> series;
  std::vector<std::vector<WorkloadSeries>> rails;  // By workload, where each has a ring.
  std::vector<UplinkHistory> uplinks;
  // Each workload alone; then together; then any that has counters and no samples.
  std::vector<PhaseGroup> phase_groups;
  std::vector<PathResult> paths;
};

// A workload's priority, and whether a switch's counters showed it or only a host told it.
struct TrafficClass {
  std::optional<int> priority;
  bool seen_by_switch = false;
};

// How long, or else how often, a link was stopped in one direction.
struct Pausing {
  MaybeDelta time;
  MaybeDelta frames;

  bool is_known() const { return time || frames; }
  bool is_notable() const;
  double weight() const;
  // "42% of the time (rx_prio3_pause_duration)".
  std::string text() const;
};

// A slowdown that is large enough to need a cause, and that every round showed.
struct ClearSlowdown {
  double ratio = 0;
  bool only_in_bursts = false;  // The mean of all samples hides it.

  // "took 2.10× as long", or "took 10.0× as long during bursts".
  std::string text() const;
};

// The observations, with what follows from them for every finding and figure.
class AnalysisContext {
 public:
  // Both must outlive this.
  AnalysisContext(const Plan& run_plan, const Observations& observations);

  const PhaseGroup& phase_group(std::size_t workload, Condition condition) const;
  const PhaseGroup& together() const { return seen.phase_groups[plan.workloads.size()]; }
  const TrafficClass& class_of(std::size_t workload) const { return classes_[workload]; }
  // Its slowdown at the mean, if that is clear; or else its slowdown during bursts, if that is.
  std::optional<ClearSlowdown> clear_slowdown(std::size_t workload) const;

  const Plan& plan;
  const Observations& seen;
  const Cabling cabling;

 private:
  std::vector<TrafficClass> classes_;
};

// What a cable's NIC counted; or, of bytes and pauses, what its switch port counted of the same.
MaybeDelta at_cable(const CounterTotals& counter_totals, const Cable& cable,
                    CounterKind counter_kind, std::optional<int> priority = {});
// The sum of these at a cable's two ends.
MaybeDelta at_both_ends(const CounterTotals& counter_totals, const Cable& cable,
                        std::initializer_list<CounterKind> counter_kinds,
                        std::optional<int> priority = {});
// Both ends of the workload's cables, and the links between switches.
std::vector<PortId> ports_near(const AnalysisContext& context, std::size_t workload);
MaybeDelta sum_over(const CounterTotals& counter_totals, std::span<const PortId> ports,
                    std::initializer_list<CounterKind> counter_kinds,
                    std::optional<int> priority = {});

// The host is held back by its switch; and holds its switch back.
Pausing paused(const CounterTotals& counter_totals, const Cable& cable,
               std::optional<int> priority);
Pausing pausing(const CounterTotals& counter_totals, const Cable& cable,
                std::optional<int> priority);

// A link between switches that sends at this share of its speed is full.
inline constexpr double kFullUplink = 0.8;

// The share of its speed at which a switch's port sent.
std::optional<double> utilization(const CounterTotals& counter_totals, const Cabling& cabling,
                                  const PortId& port);

}  // namespace crosstalk::analysis
