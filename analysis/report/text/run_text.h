#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/verdict/summary.h"

// The sentences and tables about a run as a whole. The terminal and the page both show these, so
// they cannot disagree.

namespace crosstalk::analysis {

// The size of the run: "3 hosts, 5 rounds of 10 s phases".
std::string extent_of(const Plan& plan);
// How far an incomplete run got, and why it ended: "with 4 of 15 phases: interrupted".
std::string incomplete_run_text(const Summary& summary);
// The reasons for the verdict, of which there is at least one: the likely cause of a failure, and
// each requirement and check that did not pass. Failures come before inconclusive results.
Sentences reasons_of(const Summary& summary);
// The advice of the main findings, or else what to try if the run did not pass.
Sentences advice_for(const Summary& summary);
// One sentence on each workload's slowdown.
Sentences headlines_of(const Summary& summary);

// What is unknown or wrong in the topology. Empty if the fabric is a single switch.
Sentences fabric_notes(const Plan& plan);

// Explains the port table's columns "paused" and "pausing". Empty if no port counted a pause.
Sentences pause_legend(std::span<const PortRow> ports);
// Shows which traffic class the fabric drops first. There is no table if it dropped nothing.
std::optional<Table> drops_by_class(const Summary& summary);
// Says how well the hosts' clocks agreed. Empty if no phase ran.
std::string clocks_note(const Summary& summary);
// "measured 2.12, interval 1.95 to 2.31".
std::string measured_text(const Metric& metric);

}  // namespace crosstalk::analysis
