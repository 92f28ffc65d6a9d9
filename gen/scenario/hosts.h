#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"

namespace crosstalk::scenario {

inline constexpr std::size_t kMaxHosts = 16'384;

// One item of a host list: NAME[/NIC][=ADDRESS][:PORT].
struct HostEntry {
  std::string name;
  std::string nic;
  std::string address;  // Empty: the name is the address.
  std::optional<std::uint16_t> port;
};

// Items are parted by commas or spaces, and may hold ranges such as gpu[01-16,20].
std::vector<HostEntry> parse_host_list(std::string_view text);
// A host list on each line. A # begins a comment, and what MPI adds to a host is passed over.
std::vector<HostEntry> parse_host_file(std::string_view text, const std::string& path);
std::vector<HostEntry> read_host_file(const std::string& path);

struct AddressAndPort {
  std::string address;
  std::optional<std::uint16_t> port;
};
// "host", "host:7471", "2001:db8::1" or "[2001:db8::1]:7471".
AddressAndPort split_address(std::string_view text);

// A run's hosts, and the ranks of a workload that names none.
struct HostList {
  std::vector<Host> hosts;
  std::vector<Rank> ranks;
};
HostList make_host_list(const std::vector<HostEntry>& entries);

}  // namespace crosstalk::scenario
