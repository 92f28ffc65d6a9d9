#pragma once

#include <span>
#include <vector>

#include "core/clock.h"
#include "core/net/socket.h"
#include "core/soundings.h"

namespace crosstalk {

// Counts the routers between NICs, by the TTL with which a small UDP packet arrives. That needs no
// answer from any switch.
class Sounder {
 public:
  // Packets without the token are a stranger's.
  explicit Sounder(std::uint64_t token) : token_(token) {}

  // Gives the UDP port on which the station listens.
  std::uint16_t add(std::uint32_t station, const SocketOrigin& origin);
  // Sends one packet from each station to each beacon of another host, and listens for `span`.
  // Gives what has come since the last call.
  std::vector<Hearing> sound(std::span<const Beacon> beacons, Nanos span);

 private:
  struct Post {
    std::uint32_t station = 0;
    bool ipv4 = true;
    FileDescriptor socket;
  };

  void send_to(const Beacon& beacon) const;
  void listen_until(Time end, std::vector<Hearing>& heard) const;

  std::uint64_t token_;
  std::vector<Post> posts_;
};

}  // namespace crosstalk
