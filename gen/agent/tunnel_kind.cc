#include "gen/agent/tunnel_kind.h"

#include <cstdlib>

#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"

namespace crosstalk::agent {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Connecting a UDP socket chooses its address, and sends nothing.
std::string own_address_towards(const IpAddress& destination) {
  const SocketAddress remote(destination, 1);
  const FileDescriptor socket{::socket(remote.get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool has_route = socket && ::connect(socket.get(), remote.get(), remote.size()) == 0 &&
                         ::getsockname(socket.get(), own, &size) == 0;
  return has_route ? IpAddress::from_socket(own).value_or(IpAddress{}).text() : "";
}

}  // namespace

std::string launcher_side_address(TunnelKind kind) {
  // It holds the client's address and port, and then the server's.
  if (const auto ends = split(variable("SSH_CONNECTION"), ' ');
      kind == TunnelKind::ssh && ends.size() > 2) {
    return std::string(ends[2]);
  }
  constexpr std::uint32_t kDocumentationAddress = 0xC0000201;  // Only a default route has it.
  return own_address_towards(IpAddress::parse(variable("KUBERNETES_SERVICE_HOST"))
                                 .value_or(IpAddress::from_ipv4(kDocumentationAddress)));
}

}  // namespace crosstalk::agent
