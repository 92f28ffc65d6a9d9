#pragma once

#include "analysis/stats/measurement.h"
#include "analysis/store/run.h"

// Puts times from different hosts' clocks on one timeline, and uses it to tell which samples
// overlapped a shuffle's bursts.

namespace crosstalk::analysis {

// Converts a phase's samples and host counters to the controller's clock. Each agent started the
// phase using the offset measured before it, and its clock is assumed to have drifted linearly to
// the offset measured after it.
void align_clocks(const Plan& plan, PhaseRecord& record);

// One agent's clock through a run.
struct HostClock {
  ClockOffset best;             // The offset measurement with the smallest error.
  Nanos worst_error{};          // The largest error of any of its times on the timeline.
  std::optional<double> drift;  // A fraction, like `drift_error`: 1e-6 is 1 ppm.
  double drift_error = 0;
};

// Collects the agents' clock offsets over the phases of a run.
class ClockHistory {
 public:
  void add(const PhaseRecord& record);
  std::vector<HostClock> clocks() const;  // Indexed by host.
  // Returns the longest time between the first and the last rank's start in any phase. Each host
  // measured by its own clock, so the clocks' errors add to this.
  std::optional<Nanos> start_spread() const { return start_spread_; }

 private:
  std::vector<HostClock> clocks_;
  std::vector<ClockOffset> first_;
  std::vector<ClockOffset> last_;
  std::optional<Nanos> start_spread_;
};

// Whether each burst is due exactly one period after the one before.
bool has_regular_bursts(const ShuffleSpec& spec);

// Splits one workload's samples in a phase together by the other workloads' bursts.
class BurstTimeline {
 public:
  BurstTimeline(const Plan& plan, const PhaseRecord& record, SampleReader read = samples_in_memory);

  BurstSplit split(std::span<const RankResult> results, const WorkloadPlan& workload) const;

 private:
  void add_bursts(std::vector<Span> spans);

  SampleReader read_;
  std::vector<Span> bursts_;  // Sorted, with overlapping bursts merged.
  // The span in which every burst is known. Bursts due outside the measured time are not stored.
  Span known_{Nanos::min(), Nanos::max()};
  Nanos error_{};  // The maximum error between two hosts' times.
  bool all_bursts_stored_ = true;
};

}  // namespace crosstalk::analysis
