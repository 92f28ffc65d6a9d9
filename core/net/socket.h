#pragma once

#include <cerrno>
#include <cstdint>
#include <string>

#include "core/plan/dscp.h"
#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"

namespace crosstalk {

// Where a kernel socket's load leaves the host, and how it is marked.
struct SocketOrigin {
  IpAddress address;
  std::string interface;
  Dscp dscp = 0;
  std::string congestion;  // Empty: the kernel's default.
};

// A non-blocking TCP socket, tied to its origin and marked from its first packet. Closing it sends
// a reset, so that no queued load outlives its process. Empty if the port is taken.
FileDescriptor bound_socket(const SocketOrigin& origin, std::uint16_t port);

// The same for UDP. What it sends has this TTL, and it tells the TTL of what it receives.
FileDescriptor bound_datagram_socket(const SocketOrigin& origin, std::uint16_t port, int ttl);

// Gives an accepted socket the marks and closing of one from bound_socket.
void configure_socket(int socket, const SocketOrigin& origin);

inline bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace crosstalk
