#pragma once

#include <string>
#include <vector>

#include "analysis/fabric/port_rows.h"
#include "analysis/fabric/ring_links.h"
#include "analysis/findings/findings.h"
#include "analysis/metrics/checks.h"
#include "analysis/metrics/distribution.h"
#include "analysis/metrics/headroom.h"
#include "analysis/metrics/metrics.h"
#include "analysis/stats/timeline.h"
#include "analysis/store/store.h"
#include "analysis/verdict/scope.h"

namespace crosstalk::analysis {

struct CheckResult {
  std::string text;
  Metric metric;
  Judgement judgement;
};

struct WorkloadSummary {
  Metrics metrics;
  std::vector<CoreUse> cores;
  std::optional<RingLink> slowest_link_alone;
  std::optional<RingLink> slowest_link_together;
  Distribution distribution;
  UplinkHistory uplinks;
};

struct Summary {
  RunHeader run;
  std::size_t phases_finished = 0;
  std::vector<WorkloadSummary> workloads;  // As in the plan.
  std::vector<PortRow> ports;
  std::vector<FabricLoad> loads;  // One for each kind of phase.
  std::vector<HostClock> clocks;  // By host.
  std::optional<Nanos> start_spread;
  std::vector<CheckResult> checks;
  std::vector<Finding> findings;
  std::vector<std::string> missing_evidence;
  Validity validity;
  Scope scope;
  Verdict verdict = Verdict::none;

  bool complete() const { return run.state == RunState::complete; }
};

// Takes a run's phases one at a time, and keeps only a digest of their samples.
class Summarizer {
 public:
  explicit Summarizer(RunHeader run);

  void add(const PhaseRecord& record, const SampleReader& read = samples_within);
  Summary summary() const;

 private:
  // Gives the phase's measurement of it, as a series of one.
  Series add_workload(std::uint32_t index, const PhaseRecord& record, const SampleReader& read,
                      std::optional<BurstTimeline>& bursts);
  void add_paths(const PhaseRecord& record, std::span<const Series> measured,
                 PhaseGroup& phase_group);

  RunHeader run_;
  std::size_t phases_ = 0;
  Observations seen_;
  ClockHistory clocks_;
};

// Reads a stored run phase by phase. Throws if it is damaged.
Summary summarize(const StoredRun& run);

}  // namespace crosstalk::analysis
