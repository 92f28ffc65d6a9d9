#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/net/socket.h"
#include "core/plan/tcp_ports.h"
#include "core/util/clock.h"

// Finds the switch through which ECMP routes a flow, in the manner of traceroute.
//
// A switch chooses an uplink by hashing a packet's 5-tuple. A probe is an ordinary UDP packet with
// the 5-tuple of the flow: the RoCE destination port, and the source port that the flow label
// gives. It therefore takes the flow's path. Its TTL expires at the leaf (1) or the spine (2), and
// the source address of the ICMP "time exceeded" reply identifies that switch. The reply is read
// from the socket's error queue, so no raw socket is needed.
//
// A TCP flow is traced in the same way with a SYN, which needs Linux 5.8 or later.

namespace crosstalk {

struct TtlProbe {
  SocketOrigin origin;
  IpAddress destination;
  std::uint32_t flow_label = 0;
  int ttl = 1;
  std::optional<TcpPorts> tcp_ports;
};

// Sends the probes `gap` apart. Returns, for each, the address of the router that replied, or an
// empty string. Each probe has a random queue pair number, so repeating a probe reveals a switch
// that hashes more than the 5-tuple.
std::vector<std::string> trace_routes(std::span<const TtlProbe> packets, Nanos gap);

}  // namespace crosstalk
