#include "analysis/findings/pause_chain.h"

#include <set>

#include "core/util/text.h"

namespace crosstalk::analysis {

// This is a breadth-first search over the switches, against the direction of the traffic.
std::vector<std::vector<std::string>> trace_pauses(const Cabling& cabling, const PortId& congested,
                                                   std::span<const PortId> paused_uplinks,
                                                   std::span<const Cable* const> paused_hosts) {
  std::vector<std::vector<std::string>> hops(1, {congested.text()});
  std::set<std::string> pausing_switches{device_key(congested.device)};
  std::set<std::string> visited;
  while (!pausing_switches.empty()) {
    visited.insert(pausing_switches.begin(), pausing_switches.end());
    std::vector<std::string> hop;
    std::set<std::string> next_switches;
    for (const PortId& uplink : paused_uplinks) {
      if (pausing_switches.contains(cabling.far_end_of(uplink)) &&
          !visited.contains(device_key(uplink.device))) {
        hop.push_back(uplink.text());
        next_switches.insert(device_key(uplink.device));
      }
    }
    for (const Cable* host : paused_hosts) {
      if (pausing_switches.contains(device_key(host->switch_port.value_or(PortId{}).device))) {
        hop.push_back(host->name);
      }
    }
    if (!hop.empty()) {
      hops.push_back(std::move(hop));
    }
    pausing_switches = std::move(next_switches);
  }
  return hops;
}

std::string pause_chain_text(std::span<const std::vector<std::string>> hops) {
  constexpr std::size_t kMaxNamesPerHop = 4;
  std::vector<std::string> parts;
  parts.reserve(hops.size());
  for (const std::vector<std::string>& hop : hops) {
    parts.push_back(list_at_most(hop, kMaxNamesPerHop));
  }
  return hops.size() > 1 ? join(parts, " -> ") : "";
}

}  // namespace crosstalk::analysis
