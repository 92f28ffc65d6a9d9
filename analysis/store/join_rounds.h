#pragma once

#include <span>
#include <string>

#include "analysis/store/run.h"

// A matrix runs the rounds of its settings in turn, and stores each round as a run of its own. This
// joins one setting's rounds into the run that they would have been without the pauses between
// them.

namespace crosstalk::analysis {

// `parts` are the paths of complete runs of one round each, in order. If they are fewer than
// `rounds`, the new run gets `early_end` as its state, with `reason`.
void join_rounds(std::span<const std::string> parts, std::uint32_t rounds, RunState early_end,
                 std::string_view reason, const std::string& path);

}  // namespace crosstalk::analysis
