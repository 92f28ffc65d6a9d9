#pragma once

#include <string>

#include "gen/scenario/hosts.h"
#include "gen/scenario/toml/section.h"

// A scenario's [topology] table, which gives the parts of the fabric that probes cannot discover.

namespace crosstalk::scenario {

Topology read_topology(const Node& table, const HostList& host_list, Problems& problems);

// Describes the table's keys in Markdown, for the manual.
std::string topology_reference();

}  // namespace crosstalk::scenario
