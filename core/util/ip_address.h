#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/util/enum_names.h"

// IPv4 and IPv6 addresses in one type, with conversions to and from text and socket addresses.

namespace crosstalk {

// An IPv4 address is stored as ::ffff:a.b.c.d, which is also its form in a RoCE GID.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<IpAddress> parse(std::string_view text);
  static IpAddress from_ipv4(std::uint32_t address);
  static std::optional<IpAddress> from_socket(const sockaddr* address);

  bool is_ipv4() const;
  bool is_link_local() const;
  std::uint32_t ipv4() const;  // The result is in host byte order.
  std::string text() const;

  bool operator==(const IpAddress&) const = default;
};

// An address of an interface, with the length of its subnet's prefix.
struct InterfaceAddress {
  IpAddress address;
  int prefix_length = 0;

  bool subnet_contains(const IpAddress& other) const;
  std::string text() const;  // Such as "198.51.100.7/24".
};

CROSSTALK_NAMED_ENUM(AddressFamily, any, ipv4, ipv6)

inline bool is_of_family(const IpAddress& address, AddressFamily family) {
  return family == AddressFamily::any || address.is_ipv4() == (family == AddressFamily::ipv4);
}

class SocketAddress {
 public:
  SocketAddress(const IpAddress& address, std::uint16_t port);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

// Normalizes a device's name for comparison, by removing its domain and making it lower case.
std::string device_key(std::string_view name);

// Returns "host:7471", or "[2001:db8::1]:7471" for an IPv6 address.
std::string with_port(std::string_view host, std::uint16_t port);

}  // namespace crosstalk
