#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/flow_run.h"

// The sentences and tables about a FlowRun, which the terminal and the page both show. The tables
// list only the worst rows of a large run.

namespace crosstalk::analysis {

// For example, "64 flows, measured for 1s after a warm-up of 200ms".
std::string extent_of(const FlowRun& run);
// The flows of results that missed come first. Then come flows that lost packets, and then those
// that delivered the smallest share of the rate at which they were sent.
std::optional<Table> flows_table(const FlowRun& run, std::span<const TestResult> judged);
// Ports that counted errors come first, and then the busiest.
std::optional<Table> flow_ports_table(const FlowRun& run);
// What the counters showed about priorities, and which counters were missing.
Sentences counter_notes(const FlowRun& run);
std::string flow_run_to_text(const FlowRun& run);

}  // namespace crosstalk::analysis
