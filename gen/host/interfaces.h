#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/net/address.h"
#include "core/units.h"

namespace crosstalk::host {

// What sysfs tells of a device on a bus.
struct Hardware {
  std::string driver;
  std::string pci_address;
  std::optional<BitRate> pcie_rate;  // Of its own link: a guest's bridges report made-up speeds.
  std::optional<std::uint32_t> numa_node;
};

struct Interface {
  std::string name;
  bool up = false;
  bool vlan = false;
  bool infiniband = false;
  std::uint32_t mtu = 0;
  std::vector<IpAddress> addresses;  // Without link-local ones.
  std::optional<BitRate> link_rate;
  std::optional<Hardware> hardware;  // Beneath any VLAN or bond. None for a veth, tap or loopback.
};

std::vector<Interface> list_interfaces();

// `path` is a device's folder in sysfs, or a link to it.
std::optional<Hardware> read_hardware(const std::string& path);

}  // namespace crosstalk::host
