#pragma once

#include <string>
#include <vector>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/verdict/summary.h"

// A run's sentences and tables. The terminal and the page both show these, so they cannot disagree.

namespace crosstalk::analysis {

// "3 hosts, 5 rounds of 10 s phases".
std::string extent_of(const Plan& plan);
// "with 4 of 15 phases: interrupted".
std::string shortfall_of(const Summary& summary);
// Why the verdict is what it is: each requirement and check that did not pass, the gravest first.
Sentences reasons_of(const Summary& summary);
// Each workload's slowdown.
Sentences headlines_of(const Summary& summary);

Table workload_table(const WorkloadPlan& workload, const Metrics& metrics);
Sentences workload_notes(const Plan& plan, const WorkloadPlan& workload,
                         const WorkloadSummary& summary);

// None unless each rail has a ring.
std::optional<Table> rails_table(const WorkloadPlan& workload, const Metrics& metrics);
// The worst round's bytes on each link to a spine. None unless they were traced.
std::optional<Table> worst_uplinks(const Plan& plan, const WorkloadSummary& summary);
std::string uplinks_title(const WorkloadPlan& workload, const WorkloadSummary& summary);
// What is unknown or amiss in the topology. Empty where that is just one switch.
Sentences fabric_notes(const Plan& plan);

// Shows which class the fabric drops first. None if it dropped nothing.
std::optional<Table> drops_by_class(const Summary& summary);
// Empty if no phase ran.
std::string clocks_note(const Summary& summary);
// "measured 2.12, interval 1.95 to 2.31".
std::string measured_text(const Metric& metric);

}  // namespace crosstalk::analysis
