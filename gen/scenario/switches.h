#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"
#include "gen/scenario/toml/section.h"

// Reads the switches whose counters a run collects, from [[switch]] tables and CROSSTALK_SWITCHES.

namespace crosstalk::scenario {

// `earlier` has the switches that have been read so far, whose names the new one must avoid.
SwitchPlan read_switch(Section& section, const Timing& timing, std::span<const Host> hosts,
                       std::span<const SwitchPlan> earlier);

// The phase that the switches' stated update intervals need, or zero. Intervals that would need
// more than a minute are ignored.
Nanos phase_needed_by(std::span<const SwitchPlan> switches);

// `list` has comma-separated items, each a URL or NAME=URL. A URL may begin with "PRESET+". An item
// that names an existing switch replaces its URL. Any other item adds a switch.
void add_listed_switches(std::string_view list, const Timing& timing,
                         std::vector<SwitchPlan>& switches);

// Describes the keys of [[switch]] in Markdown, for the manual.
std::string switch_reference();

}  // namespace crosstalk::scenario
