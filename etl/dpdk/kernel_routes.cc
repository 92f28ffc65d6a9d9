#include "etl/dpdk/kernel_routes.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/net/netlink.h"
#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"
#include "core/util/owned.h"

namespace crosstalk::etl::dpdk {
namespace {

constexpr std::uint16_t kDiscardPort = 9;

// A libmnl callback. It sets the IpAddress `*hop` to the route's gateway, if the route has one.
// With BGP unnumbered, an IPv4 route has an IPv6 gateway.
int read_gateway(const nlmsghdr* route, void* hop) {
  const NetlinkPayload attributes{
      static_cast<const std::byte*>(mnl_nlmsg_get_payload_offset(route, sizeof(rtmsg))),
      static_cast<const std::byte*>(mnl_nlmsg_get_payload_tail(route))};
  struct Ipv6Via {
    sa_family_t family;
    IpAddress address;
  };
  if (const auto gateway = value_in<std::uint32_t>(attribute_in(attributes, RTA_GATEWAY))) {
    *static_cast<IpAddress*>(hop) = IpAddress::from_ipv4(ntohl(*gateway));
  } else if (const auto via = value_in<Ipv6Via>(attribute_in(attributes, RTA_VIA))) {
    *static_cast<IpAddress*>(hop) = via->address;
  }
  return MNL_CB_OK;
}

class KernelRoutes final : public tcp::HostRoutes {
 public:
  KernelRoutes(std::string interface, tcp::Ipv4 own)
      : interface_(std::move(interface)),
        own_(own),
        netlink_(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK)),
        arp_socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    if (!netlink_ || ::setsockopt(arp_socket_.get(), SOL_SOCKET, SO_BINDTODEVICE, interface_.data(),
                                  static_cast<socklen_t>(interface_.size())) != 0) {
      fail("cannot read the routes of {}: {}; check that it is still there", interface_,
           errno_text());
    }
  }

  // The polling thread calls this only while it opens connections, before any load.
  tcp::Ipv4 next_hop(tcp::Ipv4 address) override {
    const NetlinkRequest query(RTM_GETROUTE,
                               rtmsg{.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32});
    nlmsghdr* request = query.message();
    mnl_attr_put_u32(request, RTA_DST, htonl(address));
    mnl_attr_put_u32(request, RTA_SRC, htonl(own_));  // Rails often have a table for each address.
    mnl_attr_put_u32(request, RTA_OIF, ::if_nametoindex(interface_.c_str()));

    // NetlinkRequest can send a request itself, but would drop the kernel's reason for refusing it.
    // The reply is queued by the time that sending returns, so the read does not block.
    alignas(nlmsghdr) std::array<char, 8192> buffer{};
    IpAddress hop = IpAddress::from_ipv4(address);
    ssize_t size = mnl_socket_sendto(netlink_.get(), request, request->nlmsg_len);
    size = size < 0 ? size : mnl_socket_recvfrom(netlink_.get(), buffer.data(), buffer.size());
    if (size < 0 || mnl_cb_run(buffer.data(), size, 0, 0, read_gateway, &hop) < 0) {
      fail("the kernel has no route to {0} by {1}: {2}; see `ip route get {0} oif {1}`",
           IpAddress::from_ipv4(address).text(), interface_, errno_text());
    }
    if (!hop.is_ipv4()) {
      ipv6_gateways_[address] = hop;
    }
    return hop.is_ipv4() ? hop.ipv4() : address;
  }

  std::optional<tcp::Mac> look_up(tcp::Ipv4 hop) override {
    const auto gateway = ipv6_gateways_.find(hop);
    const bool is_ipv4 = gateway == ipv6_gateways_.end();
    const IpAddress address = is_ipv4 ? IpAddress::from_ipv4(hop) : gateway->second;
    const NetlinkRequest query(
        RTM_GETNEIGH, ndmsg{.ndm_family = static_cast<std::uint8_t>(is_ipv4 ? AF_INET : AF_INET6),
                            .ndm_ifindex = static_cast<int>(::if_nametoindex(interface_.c_str()))});
    const auto bytes = std::span{address.bytes}.last(is_ipv4 ? sizeof hop : sizeof address);
    mnl_attr_put(query.message(), NDA_DST, bytes.size(), bytes.data());
    // The kernel gives the MAC address only for an entry that is valid.
    const auto mac =
        value_in<tcp::Mac>(attribute_in(query.ask(NETLINK_ROUTE, sizeof(ndmsg)), NDA_LLADDR));
    if (!mac) {
      // Sending an empty datagram makes the kernel resolve the address, and needs no privilege.
      const SocketAddress target(IpAddress::from_ipv4(hop), kDiscardPort);
      ::sendto(arp_socket_.get(), nullptr, 0, is_ipv4 ? MSG_DONTROUTE : 0, target.get(),
               target.size());
    }
    return mac;
  }

 private:
  std::string interface_;
  tcp::Ipv4 own_;
  Owned<mnl_socket, mnl_socket_close> netlink_;
  FileDescriptor arp_socket_;
  // next_hop() returns a destination that has an IPv6 gateway as its own next hop.
  std::map<tcp::Ipv4, IpAddress> ipv6_gateways_;
};

}  // namespace

std::unique_ptr<tcp::HostRoutes> kernel_routes(const std::string& interface, tcp::Ipv4 own) {
  return std::make_unique<KernelRoutes>(interface, own);
}

}  // namespace crosstalk::etl::dpdk
