#pragma once

#include "gen/commands/accept/steps.h"

// From a step's run to each group's verdict.

namespace crosstalk::accept {

struct Result {
  analysis::TestResult outcome;
  Group group;
  analysis::FindingCode cause{};  // The code of its finding, should it have failed.
  Group suspects;                 // Those that the run's own findings name.
};

// By group. A round trip is judged only if there is a `latency_limit`, in microseconds.
std::vector<Result> judge_step(const AcceptSetup& setup, const TestRun& step,
                               const analysis::Summary& summary,
                               std::optional<double> latency_limit);

// Keeps both tries. A miss followed by a pass is inconclusive.
Result after_retest(const Result& first, const Result& second);

// What per-priority counters say of the classes, in a run with TCP in its own. Empty if nothing.
std::string priorities_seen(const analysis::Summary& summary);

}  // namespace crosstalk::accept
