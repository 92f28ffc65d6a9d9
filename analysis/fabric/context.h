#pragma once

#include "analysis/fabric/fabric_load.h"
#include "analysis/fabric/uplinks.h"

// The input of every metric and finding. Observations collects a run's phases, and AnalysisContext
// adds what follows from them: the cabling and each workload's priority. The free functions look up
// counters by cable.

namespace crosstalk::analysis {

constexpr SeriesSelector series_selector(PhaseKind phase) {
  return phase == PhaseKind::alone ? &WorkloadSeries::alone : &WorkloadSeries::together;
}

// All phases of one kind, such as one workload's phases alone, with their summed counters.
struct PhaseGroup {
  std::string name;  // Such as "training alone" or "together".
  std::vector<std::uint32_t> workloads;
  CounterTotals counter_totals;
  // The links' load in the round in which the first workload was slowest.
  std::optional<FabricLoad> load;
  double slowest_mean = 0;
};

// How an RDMA collective's flows used the uplinks in each round.
struct UplinkHistory {
  struct Round {
    LinkTraffic busiest;
    double ratio = 0;  // The busiest link's bytes divided by those under even spraying.
  };

  void add(std::uint32_t round, UplinkUse use);

  std::map<std::uint32_t, Round> traced;
  UplinkUse worst;  // The round with the largest ratio.
  std::uint32_t worst_round = 0;
  std::optional<Steering> steering;
};

// All that a run has observed.
struct Observations {
  explicit Observations(const Plan& plan);

  std::vector<WorkloadSeries> series;
  // Indexed by workload and rail. A workload has entries only if it runs one ring on each rail.
  std::vector<std::vector<WorkloadSeries>> rails;
  std::vector<UplinkHistory> uplinks;
  // First each workload's phases alone, then the phases together, and then any phase that was cut
  // short and has only counters.
  std::vector<PhaseGroup> phase_groups;
  std::vector<PathResult> paths;
};

// A workload's priority, and whether a switch's counters confirmed it.
struct TrafficClass {
  std::optional<int> priority;
  bool seen_by_switch = false;
};

// How much one direction of a link was paused: the time if it is counted, or else the pause frames.
struct PauseReading {
  MaybeDelta time;
  MaybeDelta frames;
  std::optional<BitRate> link_rate;  // A frame pauses a slower link for longer.

  bool is_known() const { return time || frames; }
  bool is_notable() const;
  // Returns the share of time paused, or an estimate from the frames, for ranking links.
  double weight() const;
  // Returns text such as "42% of the time (rx_prio3_pause_duration)".
  std::string text() const;
};

// A slowdown that appeared in every round, and is large enough to need an explanation.
struct ClearSlowdown {
  double ratio = 0;
  bool only_in_bursts = false;  // The mean of all samples hides it.

  // Returns "took 2.10× as long" or "took 10.0× as long during bursts".
  std::string text() const;
};

class AnalysisContext {
 public:
  // Both arguments must outlive the context.
  AnalysisContext(const Plan& run_plan, const Observations& observations);

  const PhaseGroup& phase_group(std::size_t workload, SeriesSelector condition) const;
  const PhaseGroup& together() const { return observed.phase_groups[plan.workloads.size()]; }
  const TrafficClass& class_of(std::size_t workload) const { return classes_[workload]; }
  // Returns the mean slowdown if it is clear, or else the slowdown during bursts if that is clear.
  std::optional<ClearSlowdown> clear_slowdown(std::size_t workload) const;

  const Plan& plan;
  const Observations& observed;
  const Cabling cabling;

 private:
  std::vector<TrafficClass> classes_;
};

// Returns what a cable's NIC counted. Its switch port counts the same bytes and pauses from the
// other side, and for those the larger reading is returned.
MaybeDelta counter_at_cable(const CounterTotals& counter_totals, const Cable& cable,
                            CounterKind counter_kind, std::optional<int> priority = {});
// Returns the sum of these counters at both ends of a cable.
MaybeDelta at_both_ends(const CounterTotals& counter_totals, const Cable& cable,
                        std::initializer_list<CounterKind> counter_kinds,
                        std::optional<int> priority = {});
// Returns both ends of the workload's cables, and all ports between switches.
std::vector<PortId> ports_on_path(const AnalysisContext& context, std::size_t workload);
MaybeDelta sum_over(const CounterTotals& counter_totals, std::span<const PortId> ports,
                    std::initializer_list<CounterKind> counter_kinds,
                    std::optional<int> priority = {});

// Whether either end of the cable does.
bool counts_pauses_by_priority(const CounterTotals& counter_totals, const Cable& cable);
// paused() tells how much the switch paused the host, and pausing() how much the host paused the
// switch. If the cable has no count of frames for the priority, they give that of all priorities.
PauseReading paused(const CounterTotals& counter_totals, const Cable& cable,
                    std::optional<int> priority);
PauseReading pausing(const CounterTotals& counter_totals, const Cable& cable,
                     std::optional<int> priority);

// A link between switches that sends at this share of its speed is full.
inline constexpr double kFullUplink = 0.8;

// Returns the rate at which a switch port sent, as a share of its speed.
std::optional<double> utilization(const CounterTotals& counter_totals, const Cabling& cabling,
                                  const PortId& port);

}  // namespace crosstalk::analysis
