#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gen/scenario/cabling/devices.h"
#include "gen/scenario/cabling/listed_cable.h"
#include "gen/scenario/cabling/names.h"

// Decides which devices of a cabling list are the fabric's switches. A link between two of them is
// expected to carry traffic, so a device counts as a switch only if the file shows that it is one.
// Here, a leaf is any device with a data cable to a host under test.

namespace crosstalk::scenario {

class DeviceRoles {
 public:
  // Both arguments must outlive this object.
  DeviceRoles(std::span<const ListedCable> cables, const ListedDevices& devices);

  // False for a console, power or BMC cable, by its type or by the names of its ports.
  bool carries_data(std::size_t cable) const;
  // Whether this end of the cable is a port of a fabric switch, other than its management port.
  bool is_fabric_port(std::size_t cable, std::size_t side) const;
  bool is_patch_panel(std::size_t cable, std::size_t side) const;

 private:
  struct Evidence {
    DeviceRole stated = DeviceRole::unknown;
    bool is_leaf = false;
    bool has_switch_port = false;
    bool has_nic = false;
    bool has_panel_port = false;
    bool has_port_like_leaves = false;
    bool has_data_port = false;  // A port that would not be a management port on a switch.
    bool is_in_switch_column = false;
    std::set<std::uint32_t> leaves;  // The leaves that this device is cabled to.
  };

  void observe_leaf(std::size_t cable, std::size_t side);
  void observe_port(std::size_t cable, std::size_t side);
  DeviceRole infer_role(std::uint32_t device) const;
  bool is_management_port(std::size_t cable, std::size_t side) const;
  bool is_switch(std::uint32_t device) const;
  void exclude_management_switches();

  std::span<const ListedCable> cables_;
  const ListedDevices& devices_;
  std::vector<std::array<PortKind, 2>> port_kinds_;  // For each cable.
  std::vector<Evidence> evidence_;                   // For each device.
  std::vector<DeviceRole> roles_;
  std::size_t leaf_count_ = 0;
  // The name patterns at the two ends of the cables of the hosts under test.
  std::set<std::string> host_names_, host_ports_, leaf_names_, leaf_ports_;
};

}  // namespace crosstalk::scenario
