#pragma once

#include <set>
#include <string>

#include "gen/scenario/workloads.h"

// A scenario's [host.NAME] and [host.all] tables, which override what the agents would choose.

namespace crosstalk::scenario {

// Applies the tables to the hosts and engines in `context`. `hosts_in_file` are the names in the
// scenario's own `hosts`. A table for one of them is valid even if a flag has replaced that list.
void read_host_tables(const Node& tables, const std::set<std::string>& hosts_in_file,
                      ParseContext& context, Problems& problems);

// Describes the keys in Markdown, for the manual.
std::string host_table_reference();

}  // namespace crosstalk::scenario
