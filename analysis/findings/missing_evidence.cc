// Notes the counters that were missing or unusable, so that a user knows what to add next time.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/detectors.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

void note_unusable_counters(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::map<std::string, std::set<std::string>> devices_by_reason;
  std::map<Gap, std::set<std::string>> devices_by_gap;
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    // Only loaded links matter: the counters of an idle link are expected not to change.
    std::set<const Cable*> loaded;
    for (const std::uint32_t workload : phase_group.workloads) {
      std::ranges::copy(context.cabling.cables_of(workload), std::inserter(loaded, loaded.end()));
    }
    for (const auto& [port, reason] : phase_group.counter_totals.doubts()) {
      if (loaded.contains(context.cabling.cable_at(port))) {
        devices_by_reason[reason].insert(port.device);
      }
    }
    for (const auto& [port, gap] : phase_group.counter_totals.gaps()) {
      if (loaded.contains(context.cabling.cable_at(port))) {
        devices_by_gap[gap].insert(port.device);
      }
    }
  }
  for (const auto& [reason, devices] : devices_by_reason) {
    diagnosis.note_missing_evidence(
        fmt::format("The counters of {} could not be used for a phase: {}",
                    list_briefly(std::vector(devices.begin(), devices.end())), reason));
  }
  for (const auto& [gap, devices] : devices_by_gap) {
    diagnosis.note_missing_evidence(
        fmt::format("The counters of {} {}, so their figures are lower bounds",
                    list_briefly(std::vector(devices.begin(), devices.end())), text_of(gap)));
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
    diagnosis.note_missing_evidence(
        fmt::format("No single switch port is known to lead to {}; name the port in [switch.peers]",
                    list_briefly(unmatched)));
  }
}

void note_missing_pause_counters(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::set<std::string> without_pause_counters;
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    for (const Cable* cable : context.cabling.cables_of(workload)) {
      if (context.clear_slowdown(workload) &&
          !paused(context.together().counter_totals, *cable, {}).is_known()) {
        without_pause_counters.insert(cable->name);
      }
    }
  }
  if (!without_pause_counters.empty()) {
    diagnosis.note_missing_evidence(fmt::format(
        "No counter shows whether PFC pauses stopped {} from sending. That needs the NIC's pause "
        "time (such as rx_prio3_pause_duration), or a [[switch]] that gives its ports' pause time",
        list_briefly(std::vector(without_pause_counters.begin(), without_pause_counters.end()))));
  }
}

}  // namespace

void find_missing_evidence(const AnalysisContext& context, Diagnosis& diagnosis) {
  note_missing_pause_counters(context, diagnosis);
  note_unmatched_hosts(context, diagnosis);
  note_unusable_counters(context, diagnosis);
}

}  // namespace crosstalk::analysis
