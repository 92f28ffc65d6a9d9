#include "etl/dpdk/kernel_routes.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/net/netlink.h"
#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"
#include "core/util/owned.h"

namespace crosstalk::etl::dpdk {
namespace {

constexpr std::uint16_t kDiscardPort = 9;

// A libmnl callback. It sets `*hop` to the route's gateway, if the route has one.
int read_gateway(const nlmsghdr* route, void* hop) {
  const auto* begin =
      static_cast<const std::byte*>(mnl_nlmsg_get_payload_offset(route, sizeof(rtmsg)));
  const auto* end = static_cast<const std::byte*>(mnl_nlmsg_get_payload_tail(route));
  if (const auto gateway = value_in<std::uint32_t>(attribute_in({begin, end}, RTA_GATEWAY))) {
    *static_cast<tcp::Ipv4*>(hop) = ntohl(*gateway);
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
    tcp::Ipv4 hop = address;
    ssize_t size = mnl_socket_sendto(netlink_.get(), request, request->nlmsg_len);
    size = size < 0 ? size : mnl_socket_recvfrom(netlink_.get(), buffer.data(), buffer.size());
    if (size < 0 || mnl_cb_run(buffer.data(), size, 0, 0, read_gateway, &hop) < 0) {
      fail("the kernel has no route to {0} by {1}: {2}; see `ip route get {0} oif {1}`",
           IpAddress::from_ipv4(address).text(), interface_, errno_text());
    }
    return hop;
  }

  std::optional<tcp::Mac> look_up(tcp::Ipv4 hop) override {
    const SocketAddress neighbour(IpAddress::from_ipv4(hop), kDiscardPort);
    arpreq entry{};
    std::memcpy(&entry.arp_pa, neighbour.get(), sizeof entry.arp_pa);
    interface_.copy(entry.arp_dev, sizeof entry.arp_dev - 1);
    if (::ioctl(arp_socket_.get(), SIOCGARP, &entry) == 0 && (entry.arp_flags & ATF_COM) != 0) {
      tcp::Mac mac{};
      std::memcpy(mac.data(), entry.arp_ha.sa_data, mac.size());
      return mac;
    }
    // Sending an empty datagram makes the kernel resolve the address, and needs no privilege.
    ::sendto(arp_socket_.get(), nullptr, 0, MSG_DONTROUTE, neighbour.get(), neighbour.size());
    return std::nullopt;
  }

 private:
  std::string interface_;
  tcp::Ipv4 own_;
  Owned<mnl_socket, mnl_socket_close> netlink_;
  FileDescriptor arp_socket_;
};

}  // namespace

std::unique_ptr<tcp::HostRoutes> kernel_routes(const std::string& interface, tcp::Ipv4 own) {
  return std::make_unique<KernelRoutes>(interface, own);
}

}  // namespace crosstalk::etl::dpdk
