#include "gen/scenario/hosts.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"
#include "gen/protocol/key.h"

namespace crosstalk::scenario {
namespace {

constexpr auto kNotFound = std::string_view::npos;
constexpr std::size_t kMaxItemLength = 1024;

void check_host_count(std::size_t count) {
  if (count > kMaxHosts) {
    fail("a run takes {} hosts at most; check the ranges", kMaxHosts);
  }
}

void check_entry_count(std::size_t count) {
  if (count > kMaxListedNics) {
    fail("a run takes {} hosts at most, with {} NICs in all; check the ranges", kMaxHosts,
         kMaxListedNics);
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

std::string checked_name(std::string_view word, std::string_view item) {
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

// Returns `text` without any "/NIC" at its end, and stores that NIC in `entry`.
std::string_view take_nic(std::string_view text, HostEntry& entry) {
  const std::size_t slash = text.find('/');
  if (slash != kNotFound) {
    entry.nic = checked_name(text.substr(slash + 1), text);
  }
  return text.substr(0, slash);
}

HostEntry parse_entry(std::string_view name, std::optional<std::string_view> address) {
  HostEntry entry;
  const AddressAndPort name_part = split_address(take_nic(name, entry));
  entry.name = checked_name(name_part.address, name);
  entry.port = name_part.port;
  if (address) {
    const AddressAndPort address_part = split_address(take_nic(*address, entry));
    entry.address = checked_name(address_part.address, fmt::format("{}={}", name, *address));
    entry.port = address_part.port ? address_part.port : entry.port;
  }
  if (entry.port == 0) {
    fail("{}: no agent listens on port 0; give the port that it printed", entry.name);
  }
  return entry;
}

void add_item(std::string_view item, std::vector<HostEntry>& entries) {
  if (item.size() > kMaxItemLength) {
    fail("{} is too long for a host", quote(item));
  }
  const std::size_t equals = item.find('=');
  const auto names = expand_pattern(item.substr(0, equals));
  const auto addresses =
      equals == kNotFound ? std::vector<std::string>{} : expand_pattern(item.substr(equals + 1));
  if (equals != kNotFound && addresses.size() != names.size()) {
    fail("{} has {} and {}; give one address for each", quote(item), count_of(names.size(), "name"),
         addresses.size());
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    entries.push_back(parse_entry(
        names[index],
        equals == kNotFound ? std::nullopt : std::optional<std::string_view>(addresses[index])));
  }
  check_entry_count(entries.size());
}

// Open MPI's process counts, such as slots=8, would otherwise be parsed as NAME=ADDRESS.
bool is_slot_count(std::string_view item) {
  const std::string key = lowercase(item.substr(0, item.find('=')));
  return item.find('=') != kNotFound &&
         (key == "slots" || key == "max_slots" || key == "max-slots" || key == "cpu");
}

std::vector<HostEntry> entries_on_line(std::string_view line) {
  constexpr std::uint16_t kMaxSlots = 1023;
  // Spaces around an equals sign must not split an item.
  std::vector<std::string> parts;
  for (const std::string_view part : split(line, '=')) {
    parts.emplace_back(trim(part));
  }
  std::vector<HostEntry> entries;
  for (const std::string& item : split_items(join(parts, "="))) {
    if (!is_slot_count(item)) {
      add_item(item, entries);
    }
  }
  for (const HostEntry& entry : entries) {
    if (entry.port && entry.address.empty() && *entry.port <= kMaxSlots) {
      fail("{0}:{1} could be a port, or MPICH's count of processes; write {0}, or {0}={0}:{1}",
           entry.name, *entry.port);
    }
    if (parse_integer(entry.name) && entry.address.empty()) {
      fail(R"({0} is a number, not a host; if it counts processes, write "slots={0}")", entry.name);
    }
  }
  return entries;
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
    hosts.push_back({ambiguous ? with_port(entry.name, port) : entry.name,
                     entry.address.empty() ? entry.name : entry.address, port});
  }
  return hosts;
}

}  // namespace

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

std::vector<HostEntry> parse_host_file(std::string_view text, const std::string& path) {
  std::vector<HostEntry> entries;
  // A batch system's file names a host once for each of its slots.
  std::set<std::tuple<std::string, std::string, std::string, std::optional<std::uint16_t>>> listed;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    try {
      for (HostEntry& entry : entries_on_line(line.substr(0, line.find('#')))) {
        if (listed.emplace(entry.name, entry.nic, entry.address, entry.port).second) {
          entries.push_back(std::move(entry));
        }
      }
      check_entry_count(entries.size());
    } catch (const Error& error) {
      fail("line {} of {}: {}", number, printable(path), error.what());
    }
  }
  return entries;
}

std::vector<HostEntry> read_host_file(const std::string& path) {
  return parse_host_file(protocol::read_input_file(path, "host file"), path);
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
