#include <fmt/core.h>

#include "analysis/causes/causes.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

void note_doubts(const Evidence& evidence, Diagnosis& diagnosis) {
  std::map<std::string, std::set<std::string>> devices_by_doubt;
  std::map<Gap, std::set<std::string>> devices_by_gap;
  for (const Situation& situation : evidence.seen.situations) {
    // What carried none of the phase's load is rightly still.
    std::set<const Cable*> loaded;
    for (const std::uint32_t workload : situation.workloads) {
      std::ranges::copy(evidence.cabling.cables_of(workload), std::inserter(loaded, loaded.end()));
    }
    for (const auto& [port, doubt] : situation.readings.doubts()) {
      if (loaded.contains(evidence.cabling.cable_at(port))) {
        devices_by_doubt[doubt].insert(port.device);
      }
    }
    for (const auto& [port, gap] : situation.readings.gaps()) {
      if (loaded.contains(evidence.cabling.cable_at(port))) {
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

void note_unmatched_hosts(const Evidence& evidence, Diagnosis& diagnosis) {
  std::vector<std::string> unmatched;
  for (const Cable& cable : evidence.cabling.cables()) {
    if (!cable.switch_port) {
      unmatched.push_back(cable.name);
    }
  }
  if (!unmatched.empty() && !evidence.cabling.switch_ports().empty()) {
    diagnosis.lack(
        fmt::format("No one switch port is known to lead to {}; name it in [switch.peers]",
                    list_briefly(unmatched)));
  }
}

void note_unseen_pauses(const Evidence& evidence, Diagnosis& diagnosis) {
  std::set<std::string> blind;
  for (const std::uint32_t workload : all_workloads(evidence.plan)) {
    for (const Cable* cable : evidence.cabling.cables_of(workload)) {
      if (evidence.clear_slowdown(workload) &&
          !paused(evidence.together().readings, *cable, {}).is_known()) {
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

void find_missing_evidence(const Evidence& evidence, Diagnosis& diagnosis) {
  note_unseen_pauses(evidence, diagnosis);
  note_unmatched_hosts(evidence, diagnosis);
  note_doubts(evidence, diagnosis);
}

}  // namespace crosstalk::analysis
