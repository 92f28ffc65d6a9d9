#pragma once

#include <span>
#include <vector>

#include "core/net/socket.h"
#include "core/results/probes.h"
#include "core/util/clock.h"

namespace crosstalk {

// Counts the routers between NICs, by the TTL with which a small UDP packet arrives. That needs no
// answer from any switch.
class HopCounter {
 public:
  // Packets without the token are a stranger's.
  explicit HopCounter(std::uint64_t token) : token_(token) {}

  // Gives the UDP port on which the station listens.
  std::uint16_t add(std::uint32_t probe_source, const SocketOrigin& origin);
  // Sends one packet from each station to each beacon of another host, and listens for `span`.
  // Gives what has come since the last call.
  std::vector<ProbeResult> probe_hops(std::span<const ProbeTarget> probe_targets, Nanos span);

 private:
  struct Post {
    std::uint32_t probe_source = 0;
    bool ipv4 = true;
    FileDescriptor socket;
  };

  void send_to(const ProbeTarget& probe_target) const;
  void listen_until(Time end, std::vector<ProbeResult>& heard) const;

  std::uint64_t token_;
  std::vector<Post> posts_;
};

}  // namespace crosstalk
