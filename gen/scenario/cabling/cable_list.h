#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/host.h"

// Reads the file of `accept --cabling`: a spreadsheet saved as CSV, NetBox's cable list, or PTM's
// topology.dot. The file may describe a whole cluster. The result has only the cables of the hosts
// under test, and the data links between switches.

namespace crosstalk::scenario {

struct SwitchPort {
  std::string device;  // Spelled as where the file first names it.
  std::string port;    // May be empty.
};

struct HostCable {
  std::uint32_t host;  // An index into `hosts`.
  std::string nic;     // Empty if the file gives none.
  SwitchPort to;
};

struct SwitchCable {
  SwitchPort one;
  SwitchPort other;
};

struct CableList {
  std::vector<HostCable> to_hosts;
  std::vector<SwitchCable> between_switches;
  std::size_t count = 0;  // All distinct cables in the file.
};

// `text` holds the file's bytes. `path` is used only in error messages.
CableList read_cable_list(const std::string& path, std::string_view text,
                          std::span<const Host> hosts);

// Reads the file too. Unlike read_text_file(), this accepts UTF-16 and a whole cluster's list.
CableList read_cable_file(const std::string& path, std::span<const Host> hosts);

}  // namespace crosstalk::scenario
