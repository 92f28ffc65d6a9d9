#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/scenario/hosts.h"

namespace crosstalk::scenario {

// Hosts given outside the scenario, which replace its own.
struct HostSource {
  std::string origin;  // A flag, or a variable of the environment.
  std::string value;
  bool is_file = false;

  HostList host_list() const {
    return make_host_list(is_file ? read_host_file(value) : parse_host_list(value));
  }
};

struct Input {
  std::string path;  // For messages, and for the default name.
  std::string text;
  std::vector<std::string> overrides;  // KEY=VALUE.
  std::optional<HostSource> hosts;
  std::string switches;  // CROSSTALK_SWITCHES.
};

// Looks up no name and contacts nothing. Throws one Error with every problem, each on a line that
// begins with its place.
Plan resolve(const Input& input);

}  // namespace crosstalk::scenario
