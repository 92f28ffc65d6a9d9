#pragma once

#include <string>
#include <vector>

#include "gen/commands/accept/judging.h"

// `accept --retest` repeats only what an earlier test failed or left out. These functions decide
// which of the earlier results still stand. The links stage does the same for its links.

namespace crosstalk::accept {

// Takes the transport and the DSCPs from the earlier test, and adds the stages that it did not
// pass. Throws if the flags or the hosts contradict it, since the two tests could then not be
// combined.
void inherit_settings(bool transport_was_given, AcceptOptions& options);
// Throws if there is an earlier test, and its profile had other limits.
void require_same_limits(const AcceptOptions& options);

// Makes the runs of the earlier test's results relative to the new test's folder. `path` leads from
// there to the earlier test's folder.
void relocate_runs(const std::string& path, analysis::Acceptance& earlier);

// The earlier result of this stage, or null.
const analysis::StageResult* earlier_stage(const AcceptOptions& options, Stage stage);

// Whether the earlier test ran this stage, and did not pass it with every NIC.
bool needs_repeating(const AcceptOptions& options, Stage stage);

// Removes from `runs` the groups that passed in the earlier test, and returns their results. A
// bisection needs all of its groups at once, so it is either kept or repeated as a whole.
std::vector<GroupResult> take_passed_groups(const AcceptSetup& setup, Stage stage,
                                            std::vector<TestRun>& runs);

}  // namespace crosstalk::accept
