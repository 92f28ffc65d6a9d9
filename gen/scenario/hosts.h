#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"

// Parses host lists such as "gpu[01-16]/mlx5_0", from a scenario, a flag or a host file. Parsing
// gives HostEntry items, and make_host_list() turns them into the hosts and ranks of a run.

namespace crosstalk::scenario {

inline constexpr std::size_t kMaxHosts = 16'384;
// A host list has an entry for each NIC that it names.
inline constexpr std::size_t kMaxListedNics = 16 * kMaxHosts;

// One item of a host list: NAME[/NIC][=ADDRESS][:PORT].
struct HostEntry {
  std::string name;
  std::string nic;
  std::string address;  // If empty, the name is also the address.
  std::optional<std::uint16_t> port;
};

// Items are separated by commas or spaces, and may contain ranges such as gpu[01-16,20].
std::vector<HostEntry> parse_host_list(std::string_view text);
// Each line is a host list. A # starts a comment, and Open MPI's slot counts are ignored.
std::vector<HostEntry> parse_host_file(std::string_view text, const std::string& path);
std::vector<HostEntry> read_host_file(const std::string& path);

struct AddressAndPort {
  std::string address;
  std::optional<std::uint16_t> port;
};
// Accepts "host", "host:7471", "2001:db8::1" or "[2001:db8::1]:7471".
AddressAndPort split_address(std::string_view text);

// A run's hosts, and the default ranks for a workload that lists no hosts of its own.
struct HostList {
  std::vector<Host> hosts;
  std::vector<Rank> ranks;
};
HostList make_host_list(const std::vector<HostEntry>& entries);

}  // namespace crosstalk::scenario
