#pragma once

#include <string>

#include "core/plan/plan.h"

// Describes a plan for the user: before a run starts, and as the output of --dry-run.

namespace crosstalk::controller {

// Returns a paragraph for each check that can never be decided, and for each reason why a pass
// would prove little. If the ports are not known, it uses an assumed testbed.
std::string warnings_text(const Plan& plan);
// Describes the workloads, their ports and the run's duration, and includes warnings_text(). If the
// ports are not known, it lists the hosts instead.
std::string plan_to_text(const Plan& plan);

// Returns the requested plan with the threads that its assumed links call for. In a dry run, this
// and the functions above throw if the plan cannot fit on any host.
Plan dry_run_plan(const Plan& requested);

}  // namespace crosstalk::controller
