#include "core/util/ip_address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/util/text.h"

namespace crosstalk {
namespace {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const std::string terminated(text);
  if (in_addr ipv4{}; ::inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) {
    return from_ipv4(ntohl(ipv4.s_addr));
  }
  if (IpAddress ipv6; ::inet_pton(AF_INET6, terminated.c_str(), ipv6.bytes.data()) == 1) {
    return ipv6;
  }
  return std::nullopt;
}

IpAddress IpAddress::from_ipv4(std::uint32_t address) {
  IpAddress mapped;
  std::ranges::copy(kIpv4Prefix, mapped.bytes.begin());
  const std::uint32_t network_order = htonl(address);
  std::memcpy(&mapped.bytes[kIpv4Prefix.size()], &network_order, sizeof network_order);
  return mapped;
}

std::optional<IpAddress> IpAddress::from_socket(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    return from_ipv4(ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr));
  }
  if (address != nullptr && address->sa_family == AF_INET6) {
    return IpAddress{
        std::to_array(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr)};
  }
  return std::nullopt;
}

bool IpAddress::is_ipv4() const {
  return std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), bytes.begin());
}

bool IpAddress::is_link_local() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }

std::uint32_t IpAddress::ipv4() const {
  std::uint32_t network_order = 0;
  std::memcpy(&network_order, &bytes[kIpv4Prefix.size()], sizeof network_order);
  return ntohl(network_order);
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_ipv4()) {
    ::inet_ntop(AF_INET, &bytes[kIpv4Prefix.size()], text.data(), text.size());
  } else {
    ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
  }
  return text.data();
}

bool InterfaceAddress::subnet_contains(const IpAddress& other) const {
  constexpr int kBitsBeforeIpv4 = 96;
  int bits = prefix_length + (address.is_ipv4() ? kBitsBeforeIpv4 : 0);
  for (std::size_t index = 0; index < address.bytes.size() && bits > 0; ++index, bits -= 8) {
    if ((address.bytes[index] ^ other.bytes[index]) >> std::max(8 - bits, 0) != 0) {
      return false;
    }
  }
  return true;
}

std::string InterfaceAddress::text() const {
  return address.text() + "/" + std::to_string(prefix_length);
}

SocketAddress::SocketAddress(const IpAddress& address, std::uint16_t port) {
  const auto store = [this](const auto& typed) {
    size_ = sizeof typed;
    std::memcpy(&storage_, &typed, sizeof typed);
  };
  if (address.is_ipv4()) {
    store(sockaddr_in{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address.ipv4())}});
  } else {
    sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::ranges::copy(address.bytes, ipv6.sin6_addr.s6_addr);
    store(ipv6);
  }
}

std::string device_key(std::string_view name) {
  // The dots in an IP address, with or without a port number, do not start a domain.
  const bool is_address =
      IpAddress::parse(name) || IpAddress::parse(name.substr(0, name.find(':')));
  return lowercase(is_address ? name : name.substr(0, name.find('.')));
}

std::string with_port(std::string_view host, std::uint16_t port) {
  if (host.find(':') != std::string_view::npos) {
    return fmt::format("[{}]:{}", host, port);
  }
  return fmt::format("{}:{}", host, port);
}

}  // namespace crosstalk
