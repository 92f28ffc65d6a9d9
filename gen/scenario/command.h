#pragma once

#include "gen/scenario/scenario.h"

// Commands that a user may paste into a shell.

namespace crosstalk::scenario {

// Each word stays one word, and text.
std::string shell_command(std::span<const std::string> words);
// The flag that gives those hosts, and its value. Nothing without them.
std::vector<std::string> host_flag(const std::optional<HostSource>& source);
// "crosstalk run scenario.toml --hosts h1,h2 --set seed=2". Secrets in URLs are hidden.
std::string command_for(std::string_view subcommand, const Input& input);

}  // namespace crosstalk::scenario
