#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plan/host.h"
#include "gen/scenario/cabling/listed_cable.h"

// Identifies the devices of a cabling list: the names that mean the same device, and the devices
// that are hosts under test.

namespace crosstalk::scenario {

struct ListedDevice {
  std::string name;                   // As the file first spells it.
  std::optional<std::uint32_t> host;  // Set for a host under test.
};

struct ListedDevices {
  std::vector<ListedDevice> all;
  std::vector<std::array<std::uint32_t, 2>> of_cable;  // The indices of each cable's two devices.
};

ListedDevices identify_devices(const std::string& path, std::span<const ListedCable> cables,
                               std::span<const Host> hosts);

}  // namespace crosstalk::scenario
