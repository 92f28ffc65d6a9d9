#include "gen/scenario/host_files/host_file.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <tuple>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/protocol/key.h"
#include "gen/scenario/host_files/ansible_inventory.h"
#include "gen/scenario/toml/parsers.h"

namespace crosstalk::scenario {
namespace {

// Open MPI's, DeepSpeed's and MPICH's keywords that concern only their processes.
constexpr auto kProcessKeywords = std::to_array<std::string_view>(
    {"slots", "max_slots", "slots_max", "count", "max_count", "count_max", "cpu", "max_cpu",
     "cpu_max", "boards", "sockets", "sockets_per_board", "cores", "cores_per_socket", "ifhn",
     "binding"});
constexpr auto kUserKeywords = std::to_array<std::string_view>({"user", "username", "user_name"});
constexpr auto kSlurmKeywords =
    std::to_array<std::string_view>({"nodename", "partitionname", "switchname"});
// The headings of tables, and the names of shell variables.
constexpr auto kTitles = std::to_array<std::string_view>(
    {"name", "hosts", "hostname", "hostnames", "nodes", "nodelist", "partition", "address", "ip",
     "slurm_nodelist", "slurm_job_nodelist", "crosstalk_hosts"});

bool is_among(std::span<const std::string_view> words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

// Splits at spaces, except those within brackets or beside a comma or an equals sign.
std::vector<std::string> words_on(std::string_view line) {
  std::vector<std::string> words;
  bool is_bracketed = false;
  bool follows_space = true;
  for (const char letter : line) {
    if (std::isspace(static_cast<unsigned char>(letter)) != 0) {
      follows_space = true;
      continue;
    }
    const auto joins = [](char each) { return each == ',' || each == '='; };
    if (words.empty() ||
        (follows_space && !is_bracketed && !joins(letter) && !joins(words.back().back()))) {
      words.emplace_back();
    }
    words.back() += letter;
    is_bracketed = letter == '[' || (is_bracketed && letter != ']');
    follows_space = false;
  }
  return words;
}

std::string keyword_of(std::string_view word) {
  std::string keyword = lowercase(word.substr(0, word.find_first_of("=,")));
  std::ranges::replace(keyword, '-', '_');
  return keyword;
}

// Hosts of one cluster differ only in their numbers.
bool look_alike(const HostEntry& one, const HostEntry& other) {
  const auto letters_of = [](std::string name) {
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    return name;
  };
  return letters_of(one.name) == letters_of(other.name);
}

void refuse_other_formats(std::span<const std::string> words) {
  const std::string& first = words.front();
  const std::string keyword = keyword_of(first);
  if (is_among(kSlurmKeywords, keyword)) {
    fail("{} is Slurm's configuration; list the hosts with `sinfo -Nho %N`, or use --launch slurm",
         quote(first));
  }
  if (first == "rank" && words.size() > 1) {
    fail("{} begins a line of an Open MPI rank file; give its host file instead", quote(first));
  }
  if (first.starts_with('+')) {
    fail("{} is Open MPI's reference to an allocation; name the host", quote(first));
  }
  if (first == "-" || first == "---" || first.starts_with('{') ||
      (first.ends_with(':') && !first.ends_with("::"))) {
    fail("{} is YAML or JSON; give an INI inventory, or one host on each line", quote(first));
  }
  if (is_among(kTitles, keyword) || is_among(kProcessKeywords, keyword)) {
    fail("{} is a heading or a variable, not a host; remove it",
         quote(first.substr(0, keyword.size())));
  }
}

std::vector<HostEntry> hosts_in(const std::string& word) {
  std::vector<HostEntry> entries = parse_host_list(word);
  for (const HostEntry& entry : entries) {
    if (parse_integer(entry.name) && entry.address.empty()) {
      fail(R"({0} is a number, not a host; if it counts processes, write "slots={0}")", entry.name);
    }
  }
  return entries;
}

std::vector<HostEntry> entries_in(std::span<const std::string> words) {
  refuse_other_formats(words);
  std::vector<HostEntry> entries = hosts_in(words.front());
  Login login;
  for (const std::string& word : words.subspan(1)) {
    const std::size_t equals = word.find('=');
    const std::string keyword = equals != std::string::npos ? keyword_of(word) : "";
    if (keyword == "port") {
      login.port = between<std::uint16_t>(1, UINT16_MAX)(word.substr(equals + 1));
    } else if (is_among(kUserKeywords, keyword)) {
      login.user = checked_user(word.substr(equals + 1));
    } else if (!is_among(kProcessKeywords, keyword)) {
      for (HostEntry& entry : hosts_in(word)) {
        if (entries.empty() || !look_alike(entry, entries.front())) {
          fail(
              "{} is no keyword of Open MPI or MPICH, and does not look like the host before it; "
              "remove it, or put it on a line of its own if it is a host",
              quote(word));
        }
        entries.push_back(std::move(entry));
      }
      check_entry_count(entries.size());
    }
  }
  for (HostEntry& entry : entries) {
    entry.login = {login.user.empty() ? entry.login.user : login.user, login.port};
  }
  return entries;
}

// A table's row with a host's name and its address would otherwise give two hosts.
void refuse_name_beside_address(std::span<const HostEntry> entries) {
  const auto is_address = [](const HostEntry& each) {
    return IpAddress::parse(each.name).has_value();
  };
  if (entries.size() == 2 && is_address(entries[0]) != is_address(entries[1])) {
    fail(
        "{} and {} could be two hosts, or a CSV row about one; write NAME=ADDRESS, or put them on "
        "two lines",
        entries[0].name, entries[1].name);
  }
}

std::vector<HostEntry> parse_host_lines(std::string_view text, const std::string& path) {
  std::vector<HostEntry> entries;
  std::set<std::string> excluded;
  // A batch system's file names a host once for each of its slots.
  std::set<std::tuple<std::string, std::string, std::string, std::optional<std::uint16_t>>> listed;
  for_each_line(text, path, [&](std::string_view line) {
    if (line.starts_with("#include")) {
      fail("pdsh's #include is not followed; put that file's hosts in this one");
    }
    line = line.substr(0, line.find('#'));
    // pdsh excludes a host with a hyphen, and Open MPI with a caret.
    const bool excludes = line.size() > 1 && (line[0] == '-' || line[0] == '^') &&
                          std::isalnum(static_cast<unsigned char>(line[1])) != 0;
    const std::vector<std::string> words = words_on(line.substr(excludes ? 1 : 0));
    std::vector<HostEntry> found = words.empty() ? std::vector<HostEntry>{} : entries_in(words);
    refuse_name_beside_address(found);
    for (HostEntry& entry : found) {
      if (excludes && !entry.nic.empty()) {
        fail("only a whole host can be excluded; list the NICs of {} that you want", entry.name);
      } else if (excludes) {
        excluded.insert(entry.name);
      } else if (listed.emplace(entry.name, entry.nic, entry.address, entry.port).second) {
        entries.push_back(std::move(entry));
      }
    }
    check_entry_count(entries.size() + excluded.size());
  });
  std::erase_if(entries, [&](const HostEntry& entry) { return excluded.contains(entry.name); });
  return entries;
}

}  // namespace

void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view)>& read) {
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    try {
      read(trim(line));
    } catch (const Error& error) {
      fail("line {} of {}: {}", number, printable(path), error.what());
    }
  }
}

std::vector<HostEntry> parse_host_file(std::string_view text, const std::string& path,
                                       const std::optional<std::string>& group) {
  if (is_ansible_inventory(text)) {
    return parse_ansible_inventory(text, path, group);
  }
  if (group) {
    fail("{} is not an Ansible inventory, so it has no groups; remove --host-group",
         printable(path));
  }
  return parse_host_lines(text, path);
}

std::vector<HostEntry> read_host_file(const std::string& path,
                                      const std::optional<std::string>& group) {
  return parse_host_file(protocol::read_input_file(path, "host file"), path, group);
}

}  // namespace crosstalk::scenario
