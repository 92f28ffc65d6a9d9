#pragma once

#include "gen/scenario/hosts.h"

// Reads an Ansible inventory in INI form: its groups, their children, and the variables that say
// how to reach a host.

namespace crosstalk::scenario {

// Whether the text has a group, a variable or a range that only Ansible writes.
bool is_ansible_inventory(std::string_view text);

// An inventory may also list storage and switches. So without a `group`, this throws if its groups
// have different hosts.
std::vector<HostEntry> parse_ansible_inventory(std::string_view text, const std::string& path,
                                               const std::optional<std::string>& group);

}  // namespace crosstalk::scenario
