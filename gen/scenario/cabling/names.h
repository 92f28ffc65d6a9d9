#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gen/scenario/cabling/listed_cable.h"

// What the names in a cabling list usually mean: those of ports, devices, roles, cable types and
// statuses. Case is ignored.

namespace crosstalk::scenario {

enum class PortKind : std::uint8_t {
  unknown,
  switch_data,  // Such as swp1, Ethernet1/1 or et-0/0/1.
  host_nic,     // Such as ens1f0 or mlx5_0.
  plain_eth,    // ethN, which is a NIC on a host but a management port on most switches.
  management,   // Such as mgmt0, Management1 or em0.
  no_data,      // A console, power or BMC port.
  patch_panel,
};
PortKind kind_of_port(std::string_view port);

// Returns the name in lower case, with # for each number: "eth#/#" for "Eth1/12".
std::string name_pattern(std::string_view name);

// Returns the role that the words of a role or a device name show, as in "oob-sw1" or "GPU server".
DeviceRole role_named_by(std::string_view text);

bool status_is_in_service(std::string_view status);
// `type` is that of a cable or of its end, such as "dac-passive" or "dcim.consoleport".
bool type_carries_data(std::string_view type);
bool type_is_patch_panel(std::string_view type);

}  // namespace crosstalk::scenario
