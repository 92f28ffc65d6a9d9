#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/scenario/host_files/host_file.h"

// Turns a scenario file and its --set flags into a Plan. Each TOML table's keys are declared once,
// in a table of rows; see toml/key_table.h.

namespace crosstalk::scenario {

// A host list from the command line or the environment. It replaces the scenario's own.
struct HostSource {
  std::string origin;  // The name of the flag or environment variable.
  std::string value;
  bool is_file = false;  // `value` is the path of a host file.
  std::optional<std::string> group;

  HostList host_list() const {
    return make_host_list(is_file ? read_host_file(value, group) : parse_host_list(value));
  }
};

struct Input {
  std::string path;  // Used in messages, and for the run's default name.
  std::string text;
  std::vector<std::string> overrides;  // Each is the KEY=VALUE of one --set.
  std::optional<HostSource> hosts;
  std::string switches;  // The value of CROSSTALK_SWITCHES.
};

// Makes no DNS query and contacts no host. Throws one Error that lists every problem, each on a
// line that begins with its location.
Plan resolve(const Input& input);

// The text of docs/reference/scenario-keys.md.
std::string key_reference();

}  // namespace crosstalk::scenario
