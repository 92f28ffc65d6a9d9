#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/host/hardware.h"

// Lists this host's network interfaces and the hardware under them. What the kernel tells through
// system calls is read apart from sysfs, so that tests can supply both.

namespace crosstalk::host {

struct Interface {
  std::string name;
  bool up = false;
  std::uint16_t vlan = 0;  // The VLAN ID, or zero.
  bool infiniband = false;
  std::uint32_t mtu = 0;
  std::vector<InterfaceAddress> addresses;  // Link-local addresses are left out.
  std::optional<BitRate> link_rate;
  // The device under any VLAN or bond. Unset for a veth, tap or loopback interface.
  std::optional<Hardware> hardware;
  bool enslaved = false;  // It belongs to a bond or bridge.
  // The physical interface or the bond under any VLAN, macvlan or virtual function.
  std::string cable;
  std::string firmware;
  std::optional<Qos> qos;
  std::string vrf;                        // Empty for the default VRF.
  std::vector<std::string> bond_members;  // Set if `cable` is a bond.
  std::optional<bool> link_pause;
  bool answers_any_arp = false;  // It answers ARP for the addresses of other interfaces too.

  bool has_address(const IpAddress& address) const;
};

// Returns each interface with what system calls tell about it, and nothing from sysfs.
std::vector<Interface> query_interfaces();

// Adds what `root`/sys and `root`/proc tell. An interface gets the firmware, QoS and pause setting
// of the port beneath it.
void add_sysfs_details(const std::filesystem::path& root, std::vector<Interface>& interfaces);

}  // namespace crosstalk::host
