#include "core/net/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "core/util/error.h"

namespace crosstalk {
namespace {

template <typename Value>
void set_option(int socket, int level, int option, const Value& value, std::string_view what) {
  if (::setsockopt(socket, level, option, &value, sizeof value) != 0) {
    fail("cannot set {} on a socket: {}", what, errno_text());
  }
}

bool try_congestion(int socket, const std::string& name) {
  return ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(),
                      static_cast<socklen_t>(name.size())) == 0;
}

void set_congestion(int socket, const std::string& name) {
  if (try_congestion(socket, name)) {
    return;
  }
  if (errno == EPERM) {
    throw Error(Problem{
        fmt::format("the kernel allows only root to use the congestion control {}", name),
        fmt::format("run `sysctl net.ipv4.tcp_allowed_congestion_control='reno cubic {}'`", name)});
  }
  throw Error(Problem{fmt::format("the kernel has no congestion control named {}", name),
                      fmt::format(R"(run `modprobe tcp_{}`, or set engine = "dpdk")", name)});
}

void set_dscp(int socket, const SocketOrigin& origin) {
  const int tos = tos_byte(origin.dscp);
  if (origin.address.is_ipv4()) {
    set_option(socket, IPPROTO_IP, IP_TOS, tos, "the DSCP");
  } else {
    set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, tos, "the DSCP");
  }
}

FileDescriptor open_socket(const SocketOrigin& origin, int type) {
  FileDescriptor socket{::socket(origin.address.is_ipv4() ? AF_INET : AF_INET6,
                                 type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!socket) {
    throw Error(Problem{fmt::format("cannot open a socket: {}", errno_text()),
                        "raise the agent's `ulimit -n`, or use fewer connections"});
  }
  return socket;
}

FileDescriptor bind_to_origin(FileDescriptor socket, const SocketOrigin& origin,
                              std::uint16_t port) {
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, origin.interface.data(),
                   static_cast<socklen_t>(origin.interface.size())) != 0) {
    throw Error(
        Problem{fmt::format("cannot bind a socket to {}: {}", origin.interface, errno_text()),
                "before Linux 5.7 the agent needs CAP_NET_RAW for this"});
  }
  const SocketAddress local(origin.address, port);
  if (::bind(socket.get(), local.get(), local.size()) == 0) {
    return socket;
  }
  if (errno != EADDRINUSE) {
    throw Error(Problem{fmt::format("cannot use {} on {}: {}", origin.address.text(),
                                    origin.interface, errno_text()),
                        "check that the port still has this address"});
  }
  return {};
}

}  // namespace

bool may_use_congestion(const std::string& name) {
  const FileDescriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return try_congestion(socket.get(), name);
}

void configure_socket(int socket, const SocketOrigin& origin) {
  set_dscp(socket, origin);
  if (!origin.address.is_ipv4()) {
    // Linux would draw a random flow label, and the same ports would then not take the same path.
    set_option(socket, IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0, "IPV6_AUTOFLOWLABEL");
  }
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1, "TCP_NODELAY");
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}, "SO_LINGER");
}

FileDescriptor bound_socket(const SocketOrigin& origin, std::uint16_t port) {
  FileDescriptor socket = open_socket(origin, SOCK_STREAM);
  configure_socket(socket.get(), origin);
  if (!origin.congestion.empty()) {
    set_congestion(socket.get(), origin.congestion);  // Accepted sockets inherit it.
  }
  // The phases of a round use the same ports, one after another.
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1, "SO_REUSEADDR");
  return bind_to_origin(std::move(socket), origin, port);
}

void set_ttl(int socket, const SocketOrigin& origin, int ttl) {
  if (origin.address.is_ipv4()) {
    set_option(socket, IPPROTO_IP, IP_TTL, ttl, "the TTL");
  } else {
    set_option(socket, IPPROTO_IPV6, IPV6_UNICAST_HOPS, ttl, "the TTL");
  }
}

FileDescriptor bound_datagram_socket(const SocketOrigin& origin, std::uint16_t port, int ttl) {
  FileDescriptor socket = open_socket(origin, SOCK_DGRAM);
  set_dscp(socket.get(), origin);
  const bool ipv4 = origin.address.is_ipv4();
  const int level = ipv4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6};
  set_ttl(socket.get(), origin, ttl);
  set_option(socket.get(), level, ipv4 ? IP_RECVTTL : IPV6_RECVHOPLIMIT, 1, "IP_RECVTTL");
  return bind_to_origin(std::move(socket), origin, port);
}

}  // namespace crosstalk
