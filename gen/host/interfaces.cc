#include "gen/host/interfaces.h"

#include <ifaddrs.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <map>

#include "core/model/pcie.h"
#include "core/net/netlink.h"
#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/owned.h"
#include "core/util/text.h"
#include "gen/host/dcb.h"
#include "gen/host/ethtool.h"

namespace crosstalk::host {
namespace {

namespace fs = std::filesystem;

// Returns whether the ioctl succeeded.
bool interface_ioctl(unsigned long command, void* request) {
  const FileDescriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  return ::ioctl(socket.get(), command, request) == 0;
}

std::uint16_t vlan_of(const std::string& interface) {
  vlan_ioctl_args request{.cmd = GET_VLAN_VID_CMD};
  interface.copy(request.device1, sizeof request.device1 - 1);
  return interface_ioctl(SIOCGIFVLAN, &request) ? static_cast<std::uint16_t>(request.u.VID) : 0;
}

std::uint32_t mtu_of(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return interface_ioctl(SIOCGIFMTU, &request) ? request.ifr_mtu : 0;
}

// Returns the attributes of an interface, by its index.
std::vector<std::byte> link_attributes(unsigned index) {
  return NetlinkRequest(RTM_GETLINK, ifinfomsg{.ifi_index = static_cast<int>(index)})
      .ask(NETLINK_ROUTE, sizeof(ifinfomsg));
}

std::string text_in(NetlinkPayload attribute) {
  return attribute.empty() ? "" : reinterpret_cast<const char*>(attribute.data());
}

// Returns a kind such as "vrf" or "vlan". Not every kernel's sysfs identifies a VRF.
std::string kind_in(NetlinkPayload link) {
  return text_in(attribute_in(attribute_in(link, IFLA_LINKINFO), IFLA_INFO_KIND));
}

Interface query_interface(const std::string& name, unsigned flags) {
  const std::vector<std::byte> link = link_attributes(::if_nametoindex(name.c_str()));
  Interface interface{.name = name,
                      .up = (flags & IFF_UP) != 0 && (flags & IFF_RUNNING) != 0,
                      .vlan = kind_in(link) == "vlan" ? vlan_of(name) : std::uint16_t{0},
                      .mtu = mtu_of(name),
                      .firmware = read_firmware(name),
                      .link_pause = read_link_pause(name)};
  if (const auto master = value_in<std::uint32_t>(attribute_in(link, IFLA_MASTER))) {
    // A VRF is also a master device, but its ports remain usable on their own.
    const std::vector<std::byte> master_link = link_attributes(*master);
    interface.enslaved = kind_in(master_link) != "vrf";
    interface.vrf = interface.enslaved ? "" : text_in(attribute_in(master_link, IFLA_IFNAME));
  }
  if (const auto dcb = read_dcb(name)) {
    interface.qos = dcb->qos;
  }
  return interface;
}

int prefix_length_of(const sockaddr* netmask) {
  const IpAddress mask = IpAddress::from_socket(netmask).value_or(IpAddress{});
  int length = 0;
  for (const std::uint8_t byte : std::span{mask.bytes}.last(mask.is_ipv4() ? 4 : 16)) {
    length += std::popcount(byte);
  }
  return length;
}

std::vector<std::string> lower_interfaces(const fs::path& interface) {
  constexpr std::string_view kPrefix = "lower_";
  std::vector<std::string> lower;
  for (const fs::path& entry : entries_of(interface)) {
    if (const std::string name = entry.filename(); name.starts_with(kPrefix)) {
      lower.push_back(name.substr(kPrefix.size()));
    }
  }
  return lower;
}

// A bond that spans cards is limited by no one card's PCIe links.
std::optional<Hardware> underlying_hardware(const fs::path& net, const std::string& name) {
  std::optional<Hardware> hardware = read_hardware(net / name / "device");
  for (const std::string& lower :
       hardware ? std::vector<std::string>{} : lower_interfaces(net / name)) {
    const std::optional<Hardware> other = underlying_hardware(net, lower);
    if (!hardware) {
      hardware = other;
    } else if (other && pcie_slot_of(other->pci_address) != pcie_slot_of(hardware->pci_address)) {
      hardware->pcie_rate.reset();
      hardware->pcie_uplinks.clear();
    }
  }
  return hardware;
}

void find_cable(const fs::path& net, Interface& interface) {
  interface.cable = interface.name;
  std::vector<std::string> lower = lower_interfaces(net / interface.cable);
  for (; lower.size() == 1; lower = lower_interfaces(net / interface.cable)) {
    interface.cable = lower.front();
  }
  if (std::error_code error; fs::exists(net / interface.cable / "bonding", error)) {
    interface.bond_members = lower;
  } else if (interface.hardware && !interface.hardware->cable.empty()) {
    interface.cable = interface.hardware->cable;
  }
}

// The kernel uses the larger of an interface's own value and the one for all interfaces.
bool answers_any_arp(const fs::path& root, const std::string& name) {
  const auto is_zero = [&](const char* setting) {
    const fs::path settings = root / "proc/sys/net/ipv4/conf";
    return std::max(read_number(settings / "all" / setting),
                    read_number(settings / name / setting)) == 0;
  };
  return is_zero("arp_ignore") && is_zero("arp_filter");
}

// With Socket Direct, one physical port has an interface in each of two slots.
void join_socket_direct_ports(const fs::path& net, std::vector<Interface>& interfaces) {
  std::map<std::string, const Interface*> first_by_port;
  for (const Interface& interface : interfaces) {
    if (std::error_code error; interface.hardware && !interface.hardware->card_port.empty() &&
                               fs::exists(net / interface.name / "device", error)) {
      first_by_port.try_emplace(interface.hardware->card_port, &interface);
    }
  }
  for (Interface& interface : interfaces) {
    const Hardware own = interface.hardware.value_or(Hardware{});
    if (const auto first = first_by_port.find(own.card_port);
        first != first_by_port.end() && interface.bond_members.empty() &&
        first->second->hardware.value_or(Hardware{}).pci_address != own.pci_address) {
      interface.cable = first->second->name;
    }
  }
}

}  // namespace

bool Interface::has_address(const IpAddress& address) const {
  return std::ranges::count(addresses, address, &InterfaceAddress::address) > 0;
}

std::vector<Interface> query_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    fail("cannot list the network interfaces: {}", errno_text());
  }
  const Owned<ifaddrs, ::freeifaddrs> list{first};
  std::map<std::string, Interface> by_name;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::string name(split(entry->ifa_name, ':').front());  // "eth0:1" is a label.
    if (!by_name.contains(name)) {
      by_name[name] = query_interface(name, entry->ifa_flags);
    }
    if (const auto address = IpAddress::from_socket(entry->ifa_addr);
        address && !address->is_link_local()) {
      by_name[name].addresses.push_back({*address, prefix_length_of(entry->ifa_netmask)});
    }
  }
  std::vector<Interface> interfaces;
  interfaces.reserve(by_name.size());
  for (auto& [name, interface] : by_name) {
    interfaces.push_back(std::move(interface));
  }
  return interfaces;
}

void add_sysfs_details(const fs::path& root, std::vector<Interface>& interfaces) {
  constexpr double kInfiniBandType = 32;
  const fs::path net = root / "sys/class/net";
  for (Interface& interface : interfaces) {
    interface.infiniband = read_number(net / interface.name / "type") == kInfiniBandType;
    interface.hardware = underlying_hardware(net, interface.name);
    // A veth or tap interface reports a meaningless speed.
    if (const double megabits = read_number(net / interface.name / "speed");
        interface.hardware && megabits > 0) {
      interface.link_rate = BitRate{megabits * 1e6};
    }
    interface.answers_any_arp = answers_any_arp(root, interface.name);
    find_cable(net, interface);
    const auto port = std::ranges::find(
        interfaces, interface.bond_members.empty() ? interface.cable : interface.bond_members[0],
        &Interface::name);
    if (port != interfaces.end()) {
      interface.firmware = port->firmware;
      interface.qos = port->qos;
      interface.link_pause = port->link_pause;
    }
  }
  join_socket_direct_ports(net, interfaces);
}

}  // namespace crosstalk::host
