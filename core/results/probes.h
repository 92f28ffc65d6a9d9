#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/plan/tcp_ports.h"

// The requests and results of the probes that discover a fabric's leaves and spines. Each probe is
// sent from the port of one of the agent's own ranks. core/net/hop_counter.h and
// core/net/route_tracer.h explain the two methods.

namespace crosstalk {

// A NIC that takes part in leaf discovery.
struct ProbeSource {
  std::uint32_t number = 0;
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
};

// A NIC to which all other NICs send a probe.
struct ProbeTarget {
  // The NIC's ProbeSource::number.
  std::uint32_t probe_source = 0;
  std::string address;
  std::uint16_t port = 0;
};

// A probe that arrived. `from` and `to` are ProbeSource numbers.
struct ProbeResult {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::uint32_t routers = 0;  // The number of routers crossed, from the decrease in the TTL.
};

// Asks for a packet with a flow's 5-tuple, whose TTL expires at a switch on the flow's path.
struct RouteProbe {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  std::string address;
  std::uint32_t label = 0;
  bool to_spine = true;  // Whether the TTL expires at the spine rather than at the leaf.
  std::optional<TcpPorts> tcp_ports;  // If set, the packet is a TCP SYN, and `label` is unused.
};

}  // namespace crosstalk
