#pragma once

#include "gen/scenario/hosts.h"
#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

// [topology].
Topology read_topology(const Node& table, const HostList& host_list, Problems& problems);

}  // namespace crosstalk::scenario
