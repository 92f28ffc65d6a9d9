#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

// Sends a netlink request to the kernel through libmnl, and reads the attributes of the reply.

namespace crosstalk {

using NetlinkPayload = std::span<const std::byte>;

// One request. Add attributes to message() with libmnl, then call ask().
class NetlinkRequest {
 public:
  template <typename Header>
  NetlinkRequest(std::uint16_t type, const Header& header) {
    message_ = mnl_nlmsg_put_header(buffer_.data());
    message_->nlmsg_type = type;
    message_->nlmsg_flags = NLM_F_REQUEST;
    *static_cast<Header*>(mnl_nlmsg_put_extra_header(message_, sizeof header)) = header;
  }
  NetlinkRequest(const NetlinkRequest&) = delete;

  nlmsghdr* message() const { return message_; }
  // Sends the request, and returns the attributes that follow the reply's header of `header_bytes`.
  // The result is empty if the request fails.
  std::vector<std::byte> ask(int bus, std::size_t header_bytes) const;

 private:
  alignas(nlmsghdr) std::array<char, 256> buffer_{};
  nlmsghdr* message_ = nullptr;
};

// Returns the payload of every attribute of this type.
std::vector<NetlinkPayload> attributes_in(NetlinkPayload attributes, std::uint16_t type);
// Returns the payload of the first attribute of this type, or an empty span.
NetlinkPayload attribute_in(NetlinkPayload attributes, std::uint16_t type);

template <typename Value>
std::optional<Value> value_in(NetlinkPayload payload) {
  if (payload.size() < sizeof(Value)) {
    return std::nullopt;
  }
  Value value;
  std::memcpy(&value, payload.data(), sizeof value);
  return value;
}

}  // namespace crosstalk
