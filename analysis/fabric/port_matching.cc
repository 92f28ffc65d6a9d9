#include "analysis/fabric/port_matching.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kRateLevels = 6;
// The rates differ by more than headers and acknowledgements can add to the payload.
constexpr double kLevelRatio = 1.35;
constexpr double kMinOnWire = 0.95;
constexpr double kMaxOnWire = 1.22;
constexpr double kAcknowledgementShare = 0.03;
// The two ends of a link may disagree on whether a frame's check sequence and tag count.
constexpr double kMirrorTolerance = 0.02;
// Handshakes and the switches' own protocols add this much at most.
constexpr double kStrayBytes = 4000;

using Ports = std::map<PortId, ByteSteps>;
using Matches = bool (*)(const Ports::value_type&, const Ports::value_type&);

bool carries(double counted, double payload, double reverse_payload) {
  return counted >= kMinOnWire * payload &&
         counted <= kMaxOnWire * payload + kAcknowledgementShare * reverse_payload + kStrayBytes;
}

bool leads_to_nic(const Ports::value_type& switch_port, const Ports::value_type& nic) {
  const ByteSteps& counted = switch_port.second;
  const ByteSteps& payload = nic.second;
  for (std::size_t step = 0; step < payload.sent.size(); ++step) {
    if (payload.sent[step] == 0 ||
        !carries(counted.received[step], payload.sent[step], payload.received[step]) ||
        !carries(counted.sent[step], payload.received[step], payload.sent[step])) {
      return false;
    }
  }
  return true;
}

bool mirrors(const Ports::value_type& one, const Ports::value_type& other) {
  const auto agree = [](double sent, double received) {
    return std::abs(sent - received) <= kMirrorTolerance * sent + kStrayBytes;
  };
  return std::ranges::equal(one.second.sent, other.second.received, agree) &&
         std::ranges::equal(other.second.sent, one.second.received, agree) &&
         one.first.device != other.first.device;
}

std::vector<PortId> matches_of(const Ports::value_type& port, const Ports& candidates,
                               Matches matches) {
  std::vector<PortId> found;
  for (const auto& candidate : candidates) {
    if (matches(candidate, port)) {
      found.push_back(candidate.first);
    }
  }
  return found;
}

// Leaves out idle ports, and logical units such as et-0/0/1.0, which repeat their port's counts.
void drop_idle_and_logical_ports(Ports& ports) {
  std::erase_if(ports, [&](const Ports::value_type& entry) {
    const auto& [port, bytes] = entry;
    const std::size_t dot = port.name.rfind('.');
    return std::max(std::ranges::max(bytes.sent), std::ranges::max(bytes.received)) <=
               4 * kStrayBytes ||
           (dot != std::string::npos &&
            ports.contains({true, port.device, port.name.substr(0, dot)}));
  });
}

}  // namespace

// Each step gives one digit of the NIC's number, and the last one gives a check digit.
std::size_t matching_steps_for(std::size_t nics) {
  std::size_t steps = 2;
  for (std::size_t distinct = kRateLevels; distinct < nics; distinct *= kRateLevels) {
    ++steps;
  }
  return steps;
}

double matching_rate_factor(std::size_t nic, std::size_t nics, std::size_t step) {
  std::vector<std::size_t> levels;
  for (std::size_t rest = nic; levels.size() + 1 < matching_steps_for(nics); rest /= kRateLevels) {
    levels.push_back(rest % kRateLevels);
  }
  levels.push_back(std::accumulate(levels.begin(), levels.end(), kRateLevels / 2) % kRateLevels);
  return std::pow(kLevelRatio, levels.at(step));
}

void add_matching_step(std::span<const CounterTrace> traces, std::size_t step, std::size_t steps,
                       Ports& switch_ports) {
  // Counters by priority are used only if the port has no other. They may be updated too seldom for
  // a step, and would then include the bytes of the step before.
  std::set<std::pair<PortId, CounterKind>> counted_whole;
  for (const CounterTrace& trace : traces) {
    if (trace.id.priority == kWholePort) {
      counted_whole.emplace(trace.id.port, trace.id.counter_kind);
    }
  }
  for (const CounterTrace& trace : traces) {
    const auto& [port, counter_kind, priority] = trace.id;
    if (port.on_switch && is_bytes(counter_kind) && !trace.points.empty() &&
        (priority == kWholePort || !counted_whole.contains({port, counter_kind}))) {
      ByteSteps& bytes = switch_ports.try_emplace(port, steps).first->second;
      (counter_kind == CounterKind::bytes_sent ? bytes.sent : bytes.received).at(step) +=
          rise_of(trace);
    }
  }
}

std::map<PortId, std::string> match_ports(const Ports& nics, Ports switch_ports) {
  drop_idle_and_logical_ports(switch_ports);
  std::map<PortId, std::vector<PortId>> mirrored;
  for (const auto& port : switch_ports) {
    mirrored[port.first] = matches_of(port, switch_ports, mirrors);
  }
  std::map<PortId, std::vector<PortId>> nics_by_port;
  for (const auto& nic : nics) {
    std::vector<PortId> ports = matches_of(nic, switch_ports, leads_to_nic);
    // If a leaf has one NIC, the spine's port towards that leaf counts the same bytes as the NIC's
    // own port. Only the spine's port mirrors a port on the other candidate's switch.
    if (ports.size() > 1) {
      std::erase_if(ports, [&](const PortId& port) {
        return std::ranges::any_of(mirrored[port], [&](const PortId& far_end) {
          return std::ranges::count(ports, far_end.device, &PortId::device) > 0;
        });
      });
    }
    if (ports.size() == 1) {
      nics_by_port[ports.front()].push_back(nic.first);
    }
  }
  std::map<PortId, std::string> peers;
  for (const auto& [port, matched] : nics_by_port) {
    if (matched.size() == 1) {
      peers[port] = matched.front().text();
    }
  }
  for (auto& [port, far_ends] : mirrored) {
    std::erase_if(far_ends, [&](const PortId& far_end) { return nics_by_port.contains(far_end); });
  }
  for (const auto& [port, far_ends] : mirrored) {
    if (!nics_by_port.contains(port) && far_ends.size() == 1 &&
        mirrored[far_ends.front()].size() == 1) {
      peers[port] = far_ends.front().text();
    }
  }
  return peers;
}

}  // namespace crosstalk::analysis
