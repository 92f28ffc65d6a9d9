#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"

// Lists this host's network interfaces and the hardware under them, from sysfs and netlink.

namespace crosstalk::host {

// A device's description in sysfs.
struct Hardware {
  std::string driver;
  std::string pci_address;
  // The device's own link. Bridges are ignored, since those of a virtual machine report false
  // speeds.
  std::optional<BitRate> pcie_rate;
  std::optional<std::uint32_t> numa_node;
  std::string vendor;  // A PCI vendor ID, such as "0x15b3".
  std::uint32_t max_virtual_functions = 0;
  std::uint32_t pcie_lanes = 0;
  std::uint32_t pcie_max_lanes = 0;
  // For a virtual function, its physical function's interface, if this host can see it.
  std::string cable;
};

struct Interface {
  std::string name;
  bool up = false;
  std::uint16_t vlan = 0;  // The VLAN ID, or zero.
  bool infiniband = false;
  std::uint32_t mtu = 0;
  std::vector<IpAddress> addresses;  // Link-local addresses are left out.
  std::optional<BitRate> link_rate;
  // The device under any VLAN or bond. Unset for a veth, tap or loopback interface.
  std::optional<Hardware> hardware;
  bool enslaved = false;  // It belongs to a bond or bridge.
  std::string cable;      // The physical interface under any VLAN or virtual function.
  std::string firmware;
  std::optional<Qos> qos;
  std::string vrf;  // Empty for the default VRF.
};

std::vector<Interface> list_interfaces();

// `path` is a device's folder in sysfs, or a link to it.
std::optional<Hardware> read_hardware(const std::string& path);

}  // namespace crosstalk::host
