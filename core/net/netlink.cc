#include "core/net/netlink.h"

#include "core/util/owned.h"

namespace crosstalk {

std::vector<std::byte> NetlinkRequest::ask(int bus, std::size_t header_bytes) const {
  const Owned<mnl_socket, mnl_socket_close> socket{
      mnl_socket_open2(bus, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  if (!socket || mnl_socket_sendto(socket.get(), message_, message_->nlmsg_len) < 0) {
    return {};
  }
  // The kernel queues its reply before sendto() returns, so there is no need to wait.
  alignas(nlmsghdr) std::array<std::byte, 16384> buffer{};
  const ssize_t size = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
  const auto* answer = reinterpret_cast<const nlmsghdr*>(buffer.data());
  const std::size_t headers = MNL_NLMSG_HDRLEN + MNL_ALIGN(header_bytes);
  if (!mnl_nlmsg_ok(answer, static_cast<int>(size)) || answer->nlmsg_type == NLMSG_ERROR ||
      answer->nlmsg_len < headers) {
    return {};
  }
  return {buffer.begin() + headers, buffer.begin() + answer->nlmsg_len};
}

std::vector<NetlinkPayload> attributes_in(NetlinkPayload attributes, std::uint16_t type) {
  std::vector<NetlinkPayload> found;
  const std::byte* const end = attributes.data() + attributes.size();
  for (const auto* attribute = reinterpret_cast<const nlattr*>(attributes.data()); mnl_attr_ok(
           attribute, static_cast<int>(end - reinterpret_cast<const std::byte*>(attribute)));
       attribute = mnl_attr_next(attribute)) {
    if (mnl_attr_get_type(attribute) == type) {
      found.emplace_back(static_cast<const std::byte*>(mnl_attr_get_payload(attribute)),
                         mnl_attr_get_payload_len(attribute));
    }
  }
  return found;
}

NetlinkPayload attribute_in(NetlinkPayload attributes, std::uint16_t type) {
  const std::vector<NetlinkPayload> found = attributes_in(attributes, type);
  return found.empty() ? NetlinkPayload{} : found.front();
}

}  // namespace crosstalk
