#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.h"

// Parses host lists such as "gpu[01-16]/mlx5_0", from a scenario, a flag or a line of a file.
// Parsing gives HostEntry items, and make_host_list() turns them into the hosts and ranks of a run.

namespace crosstalk::scenario {

inline constexpr std::size_t kMaxHosts = 16'384;
// A host list has an entry for each NIC that it names.
inline constexpr std::size_t kMaxListedNics = 16 * kMaxHosts;

// One item of a host list: [USER@]NAME[/NIC][=ADDRESS][:PORT].
struct HostEntry {
  std::string name;
  std::string nic;
  std::string address;  // If empty, the name is also the address.
  std::optional<std::uint16_t> port;
  Login login;
};

// Items are separated by commas or spaces, and may contain ranges such as gpu[01-16,20].
std::vector<HostEntry> parse_host_list(std::string_view text);
// Each returns its text, or throws unless that is safe to give to ssh as a host or as a user.
std::string checked_host_name(std::string_view word, std::string_view item);
std::string checked_user(std::string_view word);
// Throws if a list would have too many entries.
void check_entry_count(std::size_t count);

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
