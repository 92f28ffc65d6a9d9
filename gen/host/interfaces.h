#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"

namespace crosstalk::host {

// What sysfs tells of a device on a bus.
struct Hardware {
  std::string driver;
  std::string pci_address;
  std::optional<BitRate> pcie_rate;  // Of its own link: a guest's bridges report made-up speeds.
  std::optional<std::uint32_t> numa_node;
  std::string vendor;  // "0x15b3".
  std::uint32_t max_virtual_functions = 0;
  std::uint32_t pcie_lanes = 0;
  std::uint32_t pcie_max_lanes = 0;
  std::string cable;  // For a virtual function, its physical one's interface, if that is here.
};

struct Interface {
  std::string name;
  bool up = false;
  std::uint16_t vlan = 0;  // Its tag, if it has one.
  bool infiniband = false;
  std::uint32_t mtu = 0;
  std::vector<IpAddress> addresses;  // Without link-local ones.
  std::optional<BitRate> link_rate;
  std::optional<Hardware> hardware;  // Beneath any VLAN or bond. None for a veth, tap or loopback.
  bool enslaved = false;             // To a bond or bridge.
  std::string cable;                 // The interface beneath any VLAN or virtual function.
  std::string firmware;
  std::optional<Qos> qos;
  std::string vrf;  // Empty: the default one.
};

std::vector<Interface> list_interfaces();

// `path` is a device's folder in sysfs, or a link to it.
std::optional<Hardware> read_hardware(const std::string& path);

}  // namespace crosstalk::host
