#include "gen/host/interfaces.h"

#include <ifaddrs.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <filesystem>
#include <map>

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

double read_number(const fs::path& path) {
  return std::strtod(read_first_line(path).value_or("-1").c_str(), nullptr);
}

std::uint32_t read_lanes(const fs::path& path) {
  constexpr double kMaxLanes = 32;  // A virtual function may report 0, 63 or 255.
  const double lanes = read_number(path);
  return lanes > 0 && lanes <= kMaxLanes ? static_cast<std::uint32_t>(lanes) : 0;
}

// The rate after line coding. The overhead of PCIe's packet headers is not subtracted.
std::optional<BitRate> pcie_rate_of(const fs::path& device, std::uint32_t lanes) {
  const double gigatransfers = read_number(device / "current_link_speed");
  if (gigatransfers <= 0 || lanes == 0) {
    return std::nullopt;
  }
  return BitRate{gigatransfers * 1e9 * lanes * (gigatransfers < 8 ? 0.8 : 128.0 / 130)};
}

// Returns the device's network interface, or an empty name unless it has exactly one.
std::string interface_of(const fs::path& device) {
  std::error_code error;
  const std::vector<fs::path> interfaces{fs::directory_iterator(device / "net", error), {}};
  return interfaces.size() == 1 ? interfaces.front().filename() : "";
}

std::vector<fs::path> lower_interfaces(const fs::path& interface) {
  std::vector<fs::path> lower;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(interface, error)) {
    if (entry.path().filename().string().starts_with("lower_")) {
      lower.push_back(entry.path());
    }
  }
  return lower;
}

std::optional<Hardware> underlying_hardware(fs::path interface) {
  bool bonded = false;
  std::optional<Hardware> hardware = read_hardware(interface / "device");
  for (auto lower = lower_interfaces(interface); !hardware && !lower.empty();
       lower = lower_interfaces(interface)) {
    bonded = bonded || lower.size() > 1;
    interface = lower.front();
    hardware = read_hardware(interface / "device");
  }
  if (hardware && bonded) {
    hardware->pcie_rate.reset();  // One member's PCIe rate does not limit the bond.
  }
  return hardware;
}

// Returns whether the ioctl succeeded.
bool interface_ioctl(unsigned long command, void* request) {
  const FileDescriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  return ::ioctl(socket.get(), command, request) == 0;
}

std::uint16_t vlan_of(const fs::path& interface) {
  vlan_ioctl_args request{.cmd = GET_VLAN_VID_CMD};
  interface.filename().string().copy(request.device1, sizeof request.device1 - 1);
  const bool is_vlan = read_first_line(interface / "uevent") == "DEVTYPE=vlan";
  return is_vlan && interface_ioctl(SIOCGIFVLAN, &request)
             ? static_cast<std::uint16_t>(request.u.VID)
             : 0;
}

std::uint32_t mtu_of(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return interface_ioctl(SIOCGIFMTU, &request) ? request.ifr_mtu : 0;
}

// Returns a kind such as "vrf" or "bond". It uses netlink, because not every kernel's sysfs
// identifies a VRF.
std::string kind_of(const std::string& interface) {
  const NetlinkRequest request(RTM_GETLINK, ifinfomsg{});
  mnl_attr_put_strz(request.message(), IFLA_IFNAME, interface.c_str());
  const std::vector<std::byte> reply = request.ask(NETLINK_ROUTE, sizeof(ifinfomsg));
  const NetlinkPayload kind = attribute_in(attribute_in(reply, IFLA_LINKINFO), IFLA_INFO_KIND);
  return kind.empty() ? "" : reinterpret_cast<const char*>(kind.data());
}

// Empty unless the interface's master is a VRF.
std::string vrf_of(const fs::path& interface) {
  std::error_code error;
  const std::string master = fs::read_symlink(interface / "master", error).filename();
  return !master.empty() && kind_of(master) == "vrf" ? master : "";
}

// A VRF is also a master device, but its ports remain usable on their own.
bool is_enslaved(const fs::path& interface) {
  return read_first_line(interface / "master/uevent") && vrf_of(interface).empty();
}

std::string cable_of(const Interface& interface, const fs::path& path) {
  if (interface.hardware && !interface.hardware->cable.empty()) {
    return interface.hardware->cable;
  }
  const auto lower = lower_interfaces(path);
  std::error_code error;
  return lower.size() == 1 ? fs::read_symlink(lower.front(), error).filename().string()
                           : interface.name;
}

Interface describe(const std::string& name, unsigned flags) {
  constexpr double kInfiniBandType = 32;
  const fs::path path = fs::path("/sys/class/net") / name;
  Interface interface{.name = name,
                      .up = (flags & IFF_UP) != 0 && (flags & IFF_RUNNING) != 0,
                      .vlan = vlan_of(path),
                      .infiniband = read_number(path / "type") == kInfiniBandType,
                      .mtu = mtu_of(name),
                      .hardware = underlying_hardware(path),
                      .enslaved = is_enslaved(path),
                      .vrf = vrf_of(path)};
  // A veth or tap interface reports a meaningless speed.
  if (const double megabits = read_number(path / "speed"); interface.hardware && megabits > 0) {
    interface.link_rate = BitRate{megabits * 1e6};
  }
  interface.cable = cable_of(interface, path);
  interface.firmware = read_firmware(interface.cable);
  if (const auto dcb = read_dcb(interface.cable)) {
    interface.qos = dcb->qos;
  }
  return interface;
}

}  // namespace

std::optional<Hardware> read_hardware(const std::string& path) {
  std::error_code error;
  const fs::path device = fs::canonical(path, error);
  if (error) {
    return std::nullopt;
  }
  Hardware hardware{.driver = fs::read_symlink(device / "driver", error).filename()};
  for (fs::path ancestor = device; ancestor.has_relative_path();
       ancestor = ancestor.parent_path()) {
    if (hardware.pci_address.empty() &&
        fs::read_symlink(ancestor / "subsystem", error).filename() == "pci") {
      hardware.pci_address = ancestor.filename();
      hardware.vendor = read_first_line(ancestor / "vendor").value_or("");
      hardware.max_virtual_functions =
          static_cast<std::uint32_t>(std::max(read_number(ancestor / "sriov_totalvfs"), 0.0));
      if (const double node = read_number(ancestor / "numa_node"); node >= 0) {
        hardware.numa_node = static_cast<std::uint32_t>(node);
      }
    }
  }
  hardware.pcie_lanes = read_lanes(device / "current_link_width");
  hardware.pcie_max_lanes = read_lanes(device / "max_link_width");
  hardware.pcie_rate = pcie_rate_of(device, hardware.pcie_lanes);
  hardware.cable = interface_of(device / "physfn");
  return hardware;
}

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    fail("cannot list the network interfaces: {}", errno_text());
  }
  const Owned<ifaddrs, ::freeifaddrs> list{first};
  std::map<std::string, Interface> by_name;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::string name(split(entry->ifa_name, ':').front());  // "eth0:1" is a label.
    if (!by_name.contains(name)) {
      by_name[name] = describe(name, entry->ifa_flags);
    }
    if (const auto address = IpAddress::from_socket(entry->ifa_addr);
        address && !address->is_link_local()) {
      by_name[name].addresses.push_back(*address);
    }
  }
  std::vector<Interface> interfaces;
  interfaces.reserve(by_name.size());
  for (auto& [name, interface] : by_name) {
    interfaces.push_back(std::move(interface));
  }
  return interfaces;
}

}  // namespace crosstalk::host
