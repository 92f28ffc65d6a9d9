#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reads the CSV file of `accept --cabling`, so that a finding can name a NIC's switch port.

namespace crosstalk::accept {

struct ListedCable {
  std::string host;
  std::string nic;          // Empty if the host has only one NIC.
  std::string switch_port;  // For example, "leaf1 port swp3".
};

// The first line must name the columns host, switch and port, and may name nic. Other columns are
// ignored. `path` is used only in error messages.
std::vector<ListedCable> read_cable_list(const std::string& path, std::string_view text);

}  // namespace crosstalk::accept
