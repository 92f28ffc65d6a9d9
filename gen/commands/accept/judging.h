#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/verdict/summary.h"
#include "gen/commands/accept/schedule.h"

// Compares the summary of a finished run with the profile's limits, and gives each group of NICs a
// verdict. Whether the evidence supports a verdict is decided by the run's `Validity`, as for every
// other command.

namespace crosstalk::accept {

struct GroupResult {
  analysis::TestResult outcome;
  NicGroup group;
  analysis::FindingCode cause{};  // The finding to report if the test failed.
  NicGroup suspects;              // The members that the run's own findings name.
};

// Returns one result for each of the run's groups, in order. A round trip is judged only if there
// is a `latency_limit_us`.
std::vector<GroupResult> judge_run(const AcceptSetup& setup, const TestRun& run,
                                   const analysis::Summary& summary,
                                   std::optional<double> latency_limit_us);

// Combines a result with that of its retest, and keeps both tries. A failure followed by a pass is
// inconclusive.
GroupResult after_retest(const GroupResult& first, const GroupResult& second);

}  // namespace crosstalk::accept
