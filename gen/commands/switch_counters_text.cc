#include "gen/commands/switch_counters_text.h"

#include <fmt/core.h>

#include <map>

#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

using FoundCounters = std::set<counters::FoundCounter>;
// Counters' names by their update interval.
using NamesByRefresh = std::map<std::optional<Nanos>, std::vector<std::string>>;

NamesByRefresh names_by_refresh(const FoundCounters& found) {
  NamesByRefresh names;
  for (const auto& [counter_kind, by_priority, refresh] : found) {
    if (counter_kind != CounterKind::speed_bps) {
      names[refresh].push_back(
          fmt::format("{}{}", name_of(counter_kind), by_priority ? " by priority" : ""));
    }
  }
  return names;
}

// Switches with the same counters are described together.
std::map<NamesByRefresh, std::vector<std::string>> switches_by_counters(
    const Plan& plan, std::span<const FoundCounters> found) {
  std::map<NamesByRefresh, std::vector<std::string>> switches;
  for (std::size_t index = 0; index < found.size(); ++index) {
    switches[names_by_refresh(found[index])].push_back(printable(plan.switches.at(index).name));
  }
  return switches;
}

}  // namespace

std::string switch_counters_text(const Plan& plan, std::span<const FoundCounters> found) {
  std::vector<std::string> items;
  for (const auto& [counters, switches] : switches_by_counters(plan, found)) {
    if (counters.empty()) {
      items.push_back(list_briefly(switches) + ": none");
    }
    for (const auto& [refresh, names] : counters) {
      items.push_back(fmt::format(
          "{}: {}. {}", list_briefly(switches), join(names, ", "),
          refresh
              ? fmt::format("They are updated every {}, so they need a phase of {}",
                            format_time(*refresh), format_time(phase_needed_for(*refresh)))
              : fmt::format("Their update interval is measured under load, and must be {} or less",
                            format_time(plan.timing.phase / 2))));
    }
  }
  return analysis::list_text("Switch counters found", items);
}

std::vector<std::string> warn_of_slow_counters(const Plan& plan,
                                               std::span<const FoundCounters> found) {
  std::vector<std::string> warnings;
  for (const auto& [counters, switches] : switches_by_counters(plan, found)) {
    for (const auto& [refresh, names] : counters) {
      if (refresh && phase_needed_for(*refresh) > plan.timing.phase) {
        warnings.push_back(fmt::format(
            "{} will be left out for {}, where they are updated only every {}; use --set "
            "plan.phase={}s, or make the switch poll them more often, as `counterpoll` does on "
            "SONiC",
            list_briefly(names), list_briefly(switches), format_time(*refresh),
            std::chrono::ceil<std::chrono::seconds>(phase_needed_for(*refresh)).count()));
      }
    }
  }
  return warnings;
}

}  // namespace crosstalk::controller
