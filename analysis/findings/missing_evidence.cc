#include <fmt/core.h>

#include "analysis/findings/causes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

void note_doubts(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::map<std::string, std::set<std::string>> devices_by_doubt;
  std::map<Gap, std::set<std::string>> devices_by_gap;
  for (const PhaseGroup& phase_group : context.seen.phase_groups) {
    // What carried none of the phase's load is rightly still.
    std::set<const Cable*> loaded;
    for (const std::uint32_t workload : phase_group.workloads) {
      std::ranges::copy(context.cabling.cables_of(workload), std::inserter(loaded, loaded.end()));
    }
    for (const auto& [port, doubt] : phase_group.counter_totals.doubts()) {
      if (loaded.contains(context.cabling.cable_at(port))) {
        devices_by_doubt[doubt].insert(port.device);
      }
    }
    for (const auto& [port, gap] : phase_group.counter_totals.gaps()) {
      if (loaded.contains(context.cabling.cable_at(port))) {
        devices_by_gap[gap].insert(port.device);
      }
    }
  }
  for (const auto& [doubt, devices] : devices_by_doubt) {
    diagnosis.lack(fmt::format("Counters of {} were left out of a phase: {}",
                               list_briefly(std::vector(devices.begin(), devices.end())), doubt));
  }
  for (const auto& [gap, devices] : devices_by_gap) {
    diagnosis.lack(fmt::format("Counters of {} {}, so their figures are lower bounds",
                               list_briefly(std::vector(devices.begin(), devices.end())),
                               text_of(gap)));
  }
}

void note_unmatched_hosts(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::vector<std::string> unmatched;
  for (const Cable& cable : context.cabling.cables()) {
    if (!cable.switch_port) {
      unmatched.push_back(cable.name);
    }
  }
  if (!unmatched.empty() && !context.cabling.switch_ports().empty()) {
    diagnosis.lack(
        fmt::format("No one switch port is known to lead to {}; name it in [switch.peers]",
                    list_briefly(unmatched)));
  }
}

void note_unseen_pauses(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::set<std::string> blind;
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    for (const Cable* cable : context.cabling.cables_of(workload)) {
      if (context.clear_slowdown(workload) &&
          !paused(context.together().counter_totals, *cable, {}).is_known()) {
        blind.insert(cable->name);
      }
    }
  }
  if (!blind.empty()) {
    diagnosis.lack(
        fmt::format("A NIC's paused time (such as rx_prio3_pause_duration), or its switch port's "
                    "pausing time from a "
                    "[[switch]], would show whether PFC held {} back",
                    list_briefly(std::vector(blind.begin(), blind.end()))));
  }
}

}  // namespace

void find_missing_evidence(const AnalysisContext& context, Diagnosis& diagnosis) {
  note_unseen_pauses(context, diagnosis);
  note_unmatched_hosts(context, diagnosis);
  note_doubts(context, diagnosis);
}

}  // namespace crosstalk::analysis
