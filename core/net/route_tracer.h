#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/net/socket.h"
#include "core/util/clock.h"

namespace crosstalk {

// A packet that looks like one of a RoCE flow, with a TTL that ends it at a router.
struct TtlProbe {
  SocketOrigin origin;
  IpAddress destination;
  std::uint32_t flow_label = 0;
  int ttl = 1;
};

// Sends them, `gap` apart. Gives for each the address of the router that said its time was up, or
// nothing. Each has a queue pair's number drawn anew, so that a hash of more than the 5-tuple
// shows.
std::vector<std::string> trace_routes(std::span<const TtlProbe> packets, Nanos gap);

}  // namespace crosstalk
