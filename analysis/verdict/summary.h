#pragma once

#include <optional>
#include <span>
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

// A Summary holds everything that is known about one run: metrics, findings, checks and the
// verdict. The terminal's text, the JSON and the page are all made from it. Call `summarize` for a
// stored run, or feed a Summarizer phase by phase.

namespace crosstalk::analysis {

struct CheckResult {
  std::string text;  // The check as the scenario wrote it.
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
  bool has_p99_check = false;
};

struct Summary {
  RunHeader run;
  std::size_t phases_finished = 0;
  std::vector<WorkloadSummary> workloads;  // In the plan's order.
  std::vector<PortRow> ports;
  std::vector<FabricLoad> loads;      // One for each kind of phase.
  std::vector<HostClock> clocks;      // One for each host.
  std::optional<Nanos> start_spread;  // The maximum difference between two ranks' start times.
  std::vector<CheckResult> checks;
  std::vector<Finding> findings;  // Ranked.
  // The index of the finding that best explains a failed check, if any does.
  std::optional<std::size_t> likely_cause;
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

  void add(const PhaseRecord& record, const SampleReader& read = samples_in_memory);
  Summary summary() const;

 private:
  // Returns the workload's measurement in this phase, as a series with one round. `bursts` is built
  // when the first workload needs it, and is reused for the rest of the phase.
  Series add_workload(std::uint32_t index, const PhaseRecord& record, const SampleReader& read,
                      std::optional<BurstTimeline>& bursts);
  void add_link_use(const PhaseRecord& record, std::span<const Series> measured,
                    PhaseGroup& phase_group);

  RunHeader run_;
  std::size_t phases_finished_ = 0;
  Observations seen_;
  ClockHistory clocks_;
};

// Reads a stored run phase by phase. Throws if it is damaged.
Summary summarize(const StoredRun& run);

}  // namespace crosstalk::analysis
