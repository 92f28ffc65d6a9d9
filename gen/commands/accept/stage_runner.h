#pragma once

#include <string_view>

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"
#include "gen/commands/run.h"

// Runs the stages of an acceptance test in order, once the NICs are known. It retests what did not
// pass, and leaves the NICs and uplinks that are found to be bad out of later stages.

namespace crosstalk::accept {

inline constexpr std::string_view kKeepGoingHint =
    "To test the remaining hosts anyway, add --keep-going";

// Adds the stages, links, findings, warnings and scope to `acceptance`.
void run_stages(AcceptSetup setup, const protocol::Access& access,
                const controller::RunFolder& folder, controller::LiveMetrics* metrics,
                analysis::Acceptance& acceptance);

}  // namespace crosstalk::accept
