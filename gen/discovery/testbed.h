#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/studies/doctor/path_map.h"
#include "analysis/studies/doctor/preflight.h"
#include "core/model/agent_limits.h"
#include "core/plan/plan.h"

// What was found out about the hosts and the fabric, as plain data. The controller fills a Testbed
// step by step (gen/controller/discover_testbed.h), and make_plan() combines it with what the
// scenario requested.

namespace crosstalk::discovery {

// The port that an agent opened for one rank. Ranks are numbered as they are once "every NIC" has
// been expanded, and before any ring is reordered.
struct RankPort {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Port port;
};

// What one agent reported when it opened its ports.
struct HostPorts {
  std::vector<RankPort> ports;  // A rank whose NIC is down has no entry.
  std::uint32_t nic_count = 0;  // How many NICs the agent could load.
  std::vector<std::string> warnings;
  AgentLimits limits;
};

// Which NICs share a leaf switch, and which can reach each other at all. A plane is a part of the
// fabric with no path to the other parts, such as one rail of a rail-only fabric.
struct LeafDiscovery {
  // A NIC that exchanged no probe with any other is on no leaf and in no plane.
  std::vector<Leaf> leaves;
  // The key is a NIC's host and IP address.
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> planes;
  std::uint32_t max_routers = 0;  // The largest number of routers seen between two NICs.

  std::optional<std::uint32_t> plane_of(const Rank& rank) const {
    const auto found = rank.port ? planes.find({rank.host, rank.port->address}) : planes.end();
    return found == planes.end() ? std::nullopt : std::optional(found->second);
  }
};

struct SpineDiscovery {
  // The topology that was searched, with its spines, uplinks and leaf names filled in.
  Topology topology;
  // The spine that each probed source port took. Empty unless the source port decides the spine.
  std::vector<analysis::TracedRoute> routes;
};

// The members are in the order in which they are discovered. Each is empty until its step has run,
// and stays empty if the run does not need that step.
struct Testbed {
  std::vector<analysis::NamedHostInfo> host_nics;  // Indexed by host.
  std::vector<HostPorts> host_ports;               // Indexed by host.
  std::optional<LeafDiscovery> leaves;
  std::optional<SpineDiscovery> spines;
  // Set if no agent was contacted. The ports are then assumed, and the fabric is not known.
  bool is_assumed = false;
};

// The testbed of a dry run. Every rank has a port of its host's `link_rate`, or else of
// kAssumedLinkRate. One NIC may have two names, so all ranks of a host are assumed to share a link.
Testbed assumed_testbed(const Plan& requested);

}  // namespace crosstalk::discovery
