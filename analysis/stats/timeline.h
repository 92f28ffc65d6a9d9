#pragma once

#include "analysis/stats/measurement.h"
#include "analysis/store/run.h"

// Relates what different hosts timed, each on a clock of its own.

namespace crosstalk::analysis {

// Moves a phase's samples, and its hosts' counters, onto the controller's clock. Each agent began
// by its offset before the phase, and is taken to have drifted evenly to its offset after it.
void align_clocks(const Plan& plan, PhaseRecord& record);

// One agent's clock through a run.
struct HostClock {
  ClockOffset best;             // The measurement with the least error.
  Nanos worst_error{};          // Of any time that it put on the timeline.
  std::optional<double> drift;  // This and the next: as fractions.
  double drift_error = 0;
};

class ClockHistory {
 public:
  void add(const PhaseRecord& record);
  std::vector<HostClock> clocks() const;  // By host.
  // From the first rank's start to the last's, in the phase where that was longest. Each host went
  // by its own clock, so their errors add to this.
  std::optional<Nanos> start_spread() const { return start_spread_; }

 private:
  std::vector<HostClock> clocks_;
  std::vector<ClockOffset> first_;
  std::vector<ClockOffset> last_;
  std::optional<Nanos> start_spread_;
};

// Divides the samples of one workload, in a phase together, by the other workloads' bursts.
class BurstTimeline {
 public:
  BurstTimeline(const Plan& plan, const PhaseRecord& record, SampleReader read = samples_within);

  BurstSplit split(std::span<const RankResult> results, const WorkloadPlan& workload) const;

 private:
  void add_bursts(std::vector<Span> spans);

  SampleReader read_;
  std::vector<Span> bursts_;  // In order, with overlapping ones joined.
  // In which every burst is known. Those due before or after the measured time are not stored.
  Span known_{Nanos::min(), Nanos::max()};
  Nanos error_{};  // Between any two hosts' times.
  bool whole_ = true;
};

}  // namespace crosstalk::analysis
