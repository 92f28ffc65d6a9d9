#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/results/probes.h"
#include "gen/discovery/testbed.h"

// Finds the spine switches, and which of them a RoCE flow takes.
//
// A leaf chooses an uplink by hashing a packet's 5-tuple. Between two NICs, RoCE flows differ only
// in their UDP source port, which follows from the flow label. A route probe is a UDP packet with a
// flow's 5-tuple and a TTL that expires at the second router. It therefore takes the flow's uplink,
// and the spine there identifies itself by the address of its ICMP time-exceeded reply, as in
// traceroute. If the scenario pins ranges of source ports to spines, the spine is looked up
// instead.
//
// To find each leaf's uplinks, one of its NICs sends probes with random labels until another spine
// is unlikely to appear. Some probes are then repeated. If one takes a different spine, the
// switches use more than the 5-tuple, and flows can be neither traced nor steered.

namespace crosstalk::discovery {

// The routers on a path through a two-tier fabric: a leaf, a spine and a leaf.
inline constexpr std::uint32_t kRoutersViaSpine = 3;

// Whether the topology gives each spine a range of source ports.
bool has_pinned_ports(const Topology& topology);

// Sends the probes. Returns the address of the router that answered each, or "" if none did.
using RouteTracer = std::function<std::vector<std::string>(std::span<const RouteProbe>)>;

// The plan's ranks must have their ports and leaves. `max_routers` comes from LeafDiscovery. Throws
// if the scenario's `avoid` names a spine or an uplink that does not exist.
SpineDiscovery discover_spines(const Plan& plan, std::uint32_t max_routers,
                               const RouteTracer& tracer);

// Returns the index in topology.spines of the spine that each probe takes. An entry is empty if no
// router answered, or one that the topology does not list.
std::vector<std::optional<std::uint32_t>> trace_spines(const Topology& topology,
                                                       std::span<const RouteProbe> probes,
                                                       const RouteTracer& tracer);

}  // namespace crosstalk::discovery
