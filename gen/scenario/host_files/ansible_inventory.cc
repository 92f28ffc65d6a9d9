#include "gen/scenario/host_files/ansible_inventory.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <map>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/host_files/host_file.h"
#include "gen/scenario/toml/parsers.h"

namespace crosstalk::scenario {
namespace {

constexpr std::size_t kMaxGroups = 1024;
constexpr std::size_t kMaxPatternLength = 255;

// Splits as a shell does: at spaces outside quotes, and up to a comment.
std::vector<std::string> inventory_words(std::string_view line) {
  std::vector<std::string> words(1);
  char open_quote = 0;
  for (const char letter : line.starts_with(';') ? "" : line) {
    if (open_quote != 0 ? letter == open_quote : letter == '"' || letter == '\'') {
      open_quote = open_quote != 0 ? '\0' : letter;
    } else if (open_quote == 0 && letter == '#') {
      break;
    } else if (open_quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

// An IPv6 address may stand in brackets too.
bool is_section(std::string_view word) {
  return word.size() > 2 && word.starts_with('[') && word.find(']') == word.size() - 1 &&
         word.find_first_not_of("[0123456789,-]") != std::string_view::npos &&
         !IpAddress::parse(word.substr(1, word.size() - 2));
}

// Returns the text within the first brackets, if it is a range such as 01:16, 1:9:2 or a:f.
std::optional<std::string_view> first_range(std::string_view pattern) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']', open);
  if (close == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view inside = pattern.substr(open + 1, close - open - 1);
  return inside.find(':') != std::string_view::npos && !IpAddress::parse(inside)
             ? std::optional(inside)
             : std::nullopt;
}

std::vector<std::string> values_in_range(std::string_view range) {
  const auto parts = split(range, ':');
  const auto is_letter = [](std::string_view end) {
    return end.size() == 1 && std::isalpha(static_cast<unsigned char>(end[0])) != 0;
  };
  const bool has_letters = is_letter(parts[0]) && is_letter(parts[1]);
  const auto number = [&](std::string_view end) -> std::int64_t {
    return has_letters ? static_cast<unsigned char>(end[0]) : parse_integer(end).value_or(-1);
  };
  const std::int64_t first = parts[0].empty() ? 0 : number(parts[0]);
  const std::int64_t last = number(parts[1]);
  const std::int64_t stride = parts.size() > 2 ? parse_integer(parts[2]).value_or(0) : 1;
  if (parts.size() > 3 || first < 0 || first > last || stride < 1) {
    fail("{} is not a range of Ansible's; write it like gpu[01:16]", quote(range));
  }
  std::vector<std::string> values;
  for (std::int64_t step = 0; step <= (last - first) / stride; ++step) {
    const std::int64_t value = first + step * stride;
    values.push_back(has_letters ? std::string(1, static_cast<char>(value))
                                 : fmt::format("{:0{}}", value, parts[0].size()));
    check_entry_count(values.size());
  }
  return values;
}

void add_names(const std::string& pattern, std::vector<std::string>& names) {
  const auto range = first_range(pattern);
  if (!range) {
    names.push_back(pattern);
    check_entry_count(names.size());
    return;
  }
  const std::size_t open = pattern.find('[');
  for (const std::string& value : values_in_range(*range)) {
    add_names(std::string(pattern).replace(open, range->size() + 2, value), names);
  }
}

// The variables that matter here. Others may hold passwords, so no message repeats them.
struct Variables {
  std::string address;
  Login login;

  void read(std::string_view assignment) {
    const std::string_view name = trim(assignment.substr(0, assignment.find('=')));
    const std::string value(trim(assignment.substr(assignment.find('=') + 1)));
    if (name == "ansible_host" || name == "ansible_ssh_host") {
      address = checked_host_name(value, assignment);
    } else if (name == "ansible_user" || name == "ansible_ssh_user") {
      login.user = checked_user(value);
    } else if (name == "ansible_port" || name == "ansible_ssh_port") {
      login.port = between<std::uint16_t>(1, UINT16_MAX)(value);
    }
  }

  void inherit(const Variables& other) {
    address = address.empty() ? other.address : address;
    login.user = login.user.empty() ? other.login.user : login.user;
    login.port = login.port ? login.port : other.login.port;
  }
};

class AnsibleInventory {
 public:
  void read_line(std::string_view line) {
    const std::vector<std::string> words = inventory_words(line);
    if (words.empty()) {
      return;
    }
    if (is_section(words[0])) {
      begin_section(words[0]);
    } else if (section_kind_ == "vars") {
      groups_[section_].variables.read(join(words, ""));
    } else if (section_kind_ == "children") {
      groups_[words[0]].parents.insert(section_);
    } else {
      add_hosts(words);
    }
    if (groups_.size() > kMaxGroups) {
      fail("an Ansible inventory may have {} groups at most; list only the hosts to test",
           kMaxGroups);
    }
  }

  std::vector<HostEntry> entries(const std::optional<std::string>& wanted) {
    std::map<std::string, std::size_t> sizes;
    std::map<std::set<std::string>, std::vector<std::string>> lineages;
    std::vector<HostEntry> found;
    for (const std::string& name : order_) {
      auto& [variables, groups] = hosts_[name];
      std::vector<std::string>& lineage = lineages[groups];
      lineage = lineage.empty() ? with_ancestors(groups) : lineage;
      for (const std::string& group : lineage) {
        variables.inherit(groups_[group].variables);
        ++sizes[group];
      }
      if (std::ranges::count(lineage, wanted.value_or("all")) > 0) {
        found.push_back({.name = name, .address = variables.address, .login = variables.login});
      }
    }
    std::vector<std::string> names;
    bool groups_differ = false;
    for (const auto& [group, size] : sizes) {
      names.push_back(printable(group));
      groups_differ |= size < order_.size();
    }
    if (wanted && found.empty()) {
      fail("no host is in the group {}; {}", quote(*wanted), suggest(*wanted, names));
    }
    if (!wanted && groups_differ) {
      fail("its groups have different hosts; give --host-group with one of {}",
           list_at_most(names, 20));
    }
    return found;
  }

 private:
  struct Group {
    Variables variables;
    std::set<std::string> parents;
  };
  struct ListedHost {
    Variables variables;
    std::set<std::string> groups;
  };

  void begin_section(const std::string& word) {
    const auto parts = split(std::string_view(word).substr(1, word.size() - 2), ':');
    section_ = parts[0];
    section_kind_ = parts.size() > 1 ? parts[1] : "hosts";
    if (section_kind_ != "hosts" && section_kind_ != "vars" && section_kind_ != "children") {
      fail(
          "{} is not a section of an Ansible inventory; write [GROUP], [GROUP:vars] or "
          "[GROUP:children]",
          quote(word));
    }
  }

  void add_hosts(std::span<const std::string> words) {
    Variables given;
    for (const std::string& word : words.subspan(1)) {
      if (word.find('=') == std::string::npos) {
        fail(
            "in an Ansible inventory, only NAME=VALUE may follow {}; put each host on its own line",
            quote(words[0]));
      }
      given.read(word);
    }
    if (words[0].size() > kMaxPatternLength) {
      fail("{} is too long for a host", quote(words[0]));
    }
    std::vector<std::string> names;
    add_names(words[0], names);
    check_entry_count(listed_ += names.size());
    for (const std::string& name : names) {
      // Here the port after a host is ssh's.
      const auto [address, port] = split_address(name);
      const auto [host, is_new] = hosts_.try_emplace(checked_host_name(address, words[0]));
      if (is_new) {
        order_.push_back(address);
      }
      Variables variables = given;
      variables.inherit({.login = {.port = port}});
      variables.inherit(host->second.variables);
      host->second.variables = variables;
      host->second.groups.insert(section_);
    }
  }

  // The nearest groups come first, because their variables take precedence.
  std::vector<std::string> with_ancestors(const std::set<std::string>& groups) {
    std::vector<std::string> lineage;
    std::set<std::string> seen{"all"};
    for (std::deque<std::string> next(groups.rbegin(), groups.rend()); !next.empty();
         next.pop_front()) {
      if (seen.insert(next.front()).second) {
        const std::set<std::string>& parents = groups_[lineage.emplace_back(next.front())].parents;
        next.insert(next.end(), parents.rbegin(), parents.rend());
      }
    }
    lineage.emplace_back("all");
    return lineage;
  }

  std::string section_ = "ungrouped";
  std::string section_kind_ = "hosts";
  std::map<std::string, Group> groups_;
  std::map<std::string, ListedHost> hosts_;
  std::vector<std::string> order_;
  std::size_t listed_ = 0;
};

}  // namespace

bool is_ansible_inventory(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const std::vector<std::string> words = inventory_words(trim(line));
    return !words.empty() && (is_section(words[0]) || first_range(words[0]) ||
                              std::ranges::any_of(words, [](const std::string& word) {
                                return word.starts_with("ansible_") &&
                                       word.find('=') != std::string::npos;
                              }));
  });
}

std::vector<HostEntry> parse_ansible_inventory(std::string_view text, const std::string& path,
                                               const std::optional<std::string>& group) {
  AnsibleInventory inventory;
  for_each_line(text, path, [&](std::string_view line) { inventory.read_line(line); });
  try {
    return inventory.entries(group);
  } catch (const Error& error) {
    fail("{} is an Ansible inventory, and {}", printable(path), error.what());
  }
}

}  // namespace crosstalk::scenario
