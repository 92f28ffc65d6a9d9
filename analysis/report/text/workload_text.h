#pragma once

#include <optional>
#include <string>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/verdict/summary.h"

// The tables and notes about one workload of a run. The terminal and the page both show these, so
// they cannot disagree.

namespace crosstalk::analysis {

// The workload's times and rate, alone and together, and its slowdown.
Table workload_table(const WorkloadPlan& workload, const Metrics& metrics);

// Selects the optional notes.
struct NoteOptions {
  bool p99_samples = true;  // Why there are too few samples for p99 or for its interval.
  bool headroom = true;     // How busy the hosts' cores were.
};

// The notes that go under the workload's table.
Sentences workload_notes(const Plan& plan, const WorkloadPlan& workload,
                         const WorkloadSummary& summary, NoteOptions options);

// One row for each rail. There is no table unless each rail has its own ring.
std::optional<Table> rails_table(const WorkloadPlan& workload, const Metrics& metrics);

// The bytes on each link to a spine, in the least balanced round. There is no table unless the
// flows were traced.
std::optional<Table> worst_uplinks(const Plan& plan, const WorkloadSummary& summary);
std::string uplinks_title(const WorkloadPlan& workload, const WorkloadSummary& summary);

}  // namespace crosstalk::analysis
