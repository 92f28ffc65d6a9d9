#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crosstalk::accept {

// A row of the user's cabling CSV.
struct ListedCable {
  std::string host;
  std::string nic;          // Empty: the host's only one.
  std::string switch_port;  // "leaf1 port swp3".
};

// Its first line names the columns: host, switch and port, and perhaps nic. Others are ignored.
std::vector<ListedCable> read_cable_list(const std::string& path, std::string_view text);

}  // namespace crosstalk::accept
