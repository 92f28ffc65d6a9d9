#pragma once

#include <string>
#include <string_view>

#include "analysis/studies/accept/flow_run.h"

// Writes and reads flows.json, which stores one run of steady flows in an acceptance test.

namespace crosstalk::analysis {

std::string flow_run_to_json(const FlowRun& run);
// `path` is used only in error messages.
FlowRun flow_run_from_json(std::string_view text, const std::string& path);

}  // namespace crosstalk::analysis
