#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

// Reads the switches whose counters a run collects, from [[switch]] tables and CROSSTALK_SWITCHES.

namespace crosstalk::scenario {

SwitchPlan read_switch(Section& section, const Timing& timing);

// `list` has comma-separated items, each a URL or NAME=URL. An item that names an existing switch
// replaces its URL. Any other item adds a switch with the default metric names.
void add_listed_switches(std::string_view list, const Timing& timing,
                         std::vector<SwitchPlan>& switches);

// Describes the keys of [[switch]] in Markdown, for the manual.
std::string switch_reference();

}  // namespace crosstalk::scenario
