#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gen/scenario/scenario.h"

// Builds command lines that a user can paste into a shell, such as the one that repeats a run.

namespace crosstalk::scenario {

// Joins the words, quoting any that a shell would split or interpret.
std::string shell_command(std::span<const std::string> words);
// Returns --hosts or --hostfile and its value, or nothing if there is no source.
std::vector<std::string> host_flag(const std::optional<HostSource>& source);
// Returns a command such as "crosstalk run scenario.toml --hosts h1,h2 --set seed=2". Secrets in
// URLs are hidden.
std::string command_for(std::string_view subcommand, const Input& input);

}  // namespace crosstalk::scenario
