#include "gen/scenario/hosts.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <set>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

constexpr auto kNotFound = std::string_view::npos;
constexpr std::size_t kMaxItemLength = 1024;

void check_host_count(std::size_t count) {
  if (count > kMaxHosts) {
    fail("a run takes {} hosts at most; check the ranges", kMaxHosts);
  }
}

// Splits at commas and spaces that are not within brackets.
std::vector<std::string> split_items(std::string_view text) {
  std::vector<std::string> items(1);
  bool bracketed = false;
  for (const char letter : text) {
    bracketed = letter == '[' || (bracketed && letter != ']');
    const bool space = std::isspace(static_cast<unsigned char>(letter)) != 0;
    if (!bracketed && (letter == ',' || space)) {
      items.emplace_back();
    } else if (!space) {
      items.back() += letter;
    }
  }
  std::erase(items, "");
  return items;
}

// For example, "01-03,7" gives 01, 02, 03 and 7.
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) {
      fail("{} is not a range; write it like gpu[01-16] or gpu[1,3,5-7]", quote(ranges));
    }
    for (std::int64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(fmt::format("{:0{}}", *first + step, ends.front().size()));
      check_host_count(numbers.size());
    }
  }
  return numbers;
}

// Expands every bracketed range. For example, "r[1-2]n[1-2]" gives r1n1, r1n2, r2n1 and r2n2.
std::vector<std::string> expand_pattern(std::string_view pattern) {
  std::vector<std::string> names{""};
  while (!pattern.empty()) {
    const std::size_t open = pattern.find('[');
    const std::size_t close = pattern.find(']', open);
    if (open != kNotFound && close == kNotFound) {
      fail("{} lacks a ]", quote(pattern));
    }
    const std::string_view inside =
        open == kNotFound ? "" : pattern.substr(open + 1, close - open - 1);
    const bool literal =
        open == kNotFound ||
        inside.find(':') != kNotFound;  // Brackets with a colon hold an IPv6 address.
    const std::size_t consumed = open == kNotFound ? pattern.size() : close + 1;
    const auto numbers = literal ? std::vector<std::string>{""} : expand_ranges(inside);
    check_entry_count(names.size() * numbers.size());

    std::vector<std::string> extended;
    for (const std::string& prefix : names) {
      for (const std::string& number : numbers) {
        extended.push_back(
            fmt::format("{}{}{}", prefix, pattern.substr(0, literal ? consumed : open), number));
      }
    }
    names = std::move(extended);
    pattern.remove_prefix(consumed);
  }
  return names;
}

// Returns `text` without any "/NIC" at its end, and stores that in `nics`.
std::string_view take_nics(std::string_view text, std::vector<std::string>& nics) {
  const std::size_t slash = text.find('/');
  if (slash != kNotFound) {
    nics = expand_pattern(text.substr(slash + 1));
    for (const std::string& nic : nics) {
      checked_host_name(nic, text);
    }
  }
  return text.substr(0, slash);
}

HostEntry parse_entry(std::string_view name, std::optional<std::string_view> address) {
  constexpr std::uint16_t kMaxProcesses = 1023;
  const AddressAndPort name_part = split_address(name);
  HostEntry entry{.name = checked_host_name(name_part.address, name), .port = name_part.port};
  if (address) {
    const AddressAndPort address_part = split_address(*address);
    entry.address = checked_host_name(address_part.address, fmt::format("{}={}", name, *address));
    entry.port = address_part.port ? address_part.port : entry.port;
  }
  if (entry.port == 0) {
    fail("{}: no agent listens on port 0; give the port that it printed", entry.name);
  }
  // No job on a fabric lists a loopback address, so there the number can only be a port.
  if (entry.port && !address && *entry.port <= kMaxProcesses && !entry.name.starts_with("127.")) {
    fail(
        "{0}:{1} could be a port, or Open MPI's or MPICH's count of processes; write {0}, or "
        "{0}={0}:{1}",
        entry.name, *entry.port);
  }
  return entry;
}

void add_item(std::string_view item, std::vector<HostEntry>& entries) {
  if (item.size() > kMaxItemLength) {
    fail("{} is too long for a host", quote(item));
  }
  Login login;
  if (const std::size_t at = item.rfind('@'); at != kNotFound) {
    login.user = checked_user(item.substr(0, at));
    item.remove_prefix(at + 1);
  }
  const std::size_t equals = item.find('=');
  std::vector<std::string> nics{""};
  const auto names = expand_pattern(take_nics(item.substr(0, equals), nics));
  const auto addresses = equals == kNotFound
                             ? std::vector<std::string>{}
                             : expand_pattern(take_nics(item.substr(equals + 1), nics));
  if (equals != kNotFound && addresses.size() != names.size()) {
    fail("{} has {} and {}; give one address for each", quote(item), count_of(names.size(), "name"),
         addresses.size());
  }
  check_entry_count(entries.size() + names.size() * nics.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    HostEntry entry = parse_entry(
        names[index],
        equals == kNotFound ? std::nullopt : std::optional<std::string_view>(addresses[index]));
    entry.login = login;
    for (const std::string& nic : nics) {
      entries.emplace_back(entry).nic = nic;
    }
  }
}

// Agents that share an address and were given no names are told apart by their ports.
std::vector<Host> name_hosts(const std::vector<HostEntry>& entries) {
  std::map<std::string, std::set<std::uint16_t>> ports_by_name;
  for (const HostEntry& entry : entries) {
    ports_by_name[entry.name].insert(entry.port.value_or(kDefaultAgentPort));
  }
  std::vector<Host> hosts;
  for (const HostEntry& entry : entries) {
    const std::uint16_t port = entry.port.value_or(kDefaultAgentPort);
    const bool ambiguous = entry.address.empty() && ports_by_name[entry.name].size() > 1;
    hosts.push_back({.name = ambiguous ? with_port(entry.name, port) : entry.name,
                     .address = entry.address.empty() ? entry.name : entry.address,
                     .port = port,
                     .login = entry.login});
  }
  return hosts;
}

}  // namespace

void check_entry_count(std::size_t count) {
  if (count > kMaxListedNics) {
    fail("a run takes {} hosts at most, with {} NICs in all; check the ranges", kMaxHosts,
         kMaxListedNics);
  }
}

std::string checked_host_name(std::string_view word, std::string_view item) {
  const bool is_valid = std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(".-_:").find(static_cast<char>(letter)) != kNotFound;
  });
  if (word.empty() || !is_valid) {
    fail("{} is not a host; write name, name:port, name=address:port or name/interface",
         quote(item));
  }
  if (word.starts_with('-')) {
    fail("{} begins with a hyphen, so ssh or Slurm would take it for an option; correct the name",
         quote(word));
  }
  return std::string(word);
}

std::string checked_user(std::string_view word) {
  const bool is_valid = std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(".-_@").find(static_cast<char>(letter)) != kNotFound;
  });
  if (word.empty() || word.starts_with('-') || !is_valid) {
    fail("{} is not a user's name; write user@host, without a password or pdsh's \"ssh:\"",
         quote(word.substr(0, word.find(':'))));
  }
  return std::string(word);
}

AddressAndPort split_address(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.find(']') != kNotFound;
  const std::size_t colon = text.find(':', bracketed ? text.find(']') : 0);
  if (!bracketed && colon != kNotFound && IpAddress::parse(text)) {
    return {std::string(text)};
  }
  AddressAndPort parts{
      std::string(bracketed ? text.substr(1, text.find(']') - 1) : text.substr(0, colon))};
  if (colon != kNotFound) {
    const auto port = parse_integer(text.substr(colon + 1));
    if (!port || *port < 0 || *port > std::numeric_limits<std::uint16_t>::max()) {
      fail("{} does not end in a port from 1 to 65535", quote(text));
    }
    parts.port = static_cast<std::uint16_t>(*port);
  }
  return parts;
}

std::vector<HostEntry> parse_host_list(std::string_view text) {
  std::vector<HostEntry> entries;
  for (const std::string& item : split_items(text)) {
    add_item(item, entries);
  }
  return entries;
}

HostList make_host_list(const std::vector<HostEntry>& entries) {
  if (entries.empty()) {
    fail("the list is empty; name the hosts that run agents");
  }
  check_entry_count(entries.size());
  const std::vector<Host> hosts = name_hosts(entries);
  HostList host_list;
  std::map<std::string, std::uint32_t> by_name;
  std::map<std::string, std::uint32_t> by_address;
  std::set<std::pair<std::uint32_t, std::string>> listed;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Host& host = hosts[index];
    const auto new_index = static_cast<std::uint32_t>(host_list.hosts.size());
    const std::uint32_t host_index = by_name.try_emplace(host.name, new_index).first->second;
    if (host_index == new_index) {
      host_list.hosts.push_back(host);
      check_host_count(host_list.hosts.size());
    }
    const std::string address = with_port(host.address, host.port);
    const std::uint32_t index_of_address = by_address.try_emplace(address, new_index).first->second;
    if (index_of_address != host_index && host_index == new_index) {
      fail("{} and {} are the same agent, {}; list it once", host_list.hosts[index_of_address].name,
           host.name, address);
    }
    if (index_of_address != host_index || !listed.emplace(host_index, entries[index].nic).second) {
      fail("{} is listed twice; remove one", host.name);
    }
    host_list.ranks.push_back({.host = host_index, .nic = entries[index].nic});
  }
  return host_list;
}

}  // namespace crosstalk::scenario
