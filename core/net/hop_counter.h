#pragma once

#include <span>
#include <vector>

#include "core/net/socket.h"
#include "core/results/probes.h"
#include "core/util/clock.h"

// Counts the routers between NICs, which shows which NICs share a leaf switch.
//
// Each NIC sends a small UDP packet with a known TTL. Every router decrements the TTL, so the
// receiver gets the number of routers from the TTL that arrives. Unlike traceroute, this needs no
// reply from any switch. NICs on the same leaf are separated by at most one router.

namespace crosstalk {

class HopCounter {
 public:
  // Packets that do not carry `token` are ignored.
  explicit HopCounter(std::uint64_t token) : token_(token) {}

  // Opens a socket on one local NIC, and returns the UDP port on which it listens.
  std::uint16_t add(std::uint32_t probe_source, const SocketOrigin& origin);
  // Sends one packet from each local NIC to each target on another host, and listens for
  // `duration`. Returns the packets that have arrived since the last call.
  std::vector<ProbeResult> probe_hops(std::span<const ProbeTarget> targets, Nanos duration);

 private:
  struct LocalNic {
    std::uint32_t probe_source = 0;
    bool ipv4 = true;
    FileDescriptor socket;
  };

  void send_to(const ProbeTarget& target) const;
  void listen_until(Time end, std::vector<ProbeResult>& results) const;

  std::uint64_t token_;
  std::vector<LocalNic> nics_;
};

}  // namespace crosstalk
