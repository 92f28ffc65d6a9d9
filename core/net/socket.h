#pragma once

#include <cerrno>
#include <cstdint>
#include <string>

#include "core/plan/dscp.h"
#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"

// Creates kernel sockets that are bound to one interface and address, and marked with a DSCP.

namespace crosstalk {

// The address and interface from which a socket sends, and how its packets are marked.
struct SocketOrigin {
  IpAddress address;
  std::string interface;
  Dscp dscp = 0;
  std::string congestion;  // The congestion control algorithm, or empty for the kernel's default.
};

// Whether the kernel has this congestion control, and lets this process use it.
bool may_use_congestion(const std::string& name);

// Returns a non-blocking TCP socket that is bound to `origin` and marked from its first packet, or
// an empty descriptor if the port is in use. Closing the socket sends a reset, so that no queued
// load outlives the process.
FileDescriptor bound_socket(const SocketOrigin& origin, std::uint16_t port);

// Returns a UDP socket that is bound and marked in the same way. It sends with this TTL, and
// reports the TTL of each packet that it receives.
FileDescriptor bound_datagram_socket(const SocketOrigin& origin, std::uint16_t port, int ttl);

void set_ttl(int socket, const SocketOrigin& origin, int ttl);

// Gives an accepted socket the same DSCP, TCP_NODELAY and reset on close as bound_socket().
void configure_socket(int socket, const SocketOrigin& origin);

inline bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace crosstalk
