#pragma once

#include "analysis/checks.h"
#include "analysis/run.h"
#include "gen/cli/commands.h"
#include "gen/control/key.h"
#include "gen/scenario/scenario.h"

// What several commands do alike.

namespace crosstalk::cli {

control::Key load_key(const std::optional<std::string>& flag);
std::optional<scenario::HostSource> host_source(const ReachFlags& flags);
std::string listed_switches();
scenario::Input input_of(const std::string& path, std::vector<std::string> overrides,
                         const ReachFlags& reach);

ExitStatus status_of(analysis::RunState state, analysis::Verdict verdict);

// To standard output if there is no path.
ExitStatus write_out(const std::optional<std::string>& path, std::string_view text,
                     unsigned permissions, std::string_view next_step);

}  // namespace crosstalk::cli
