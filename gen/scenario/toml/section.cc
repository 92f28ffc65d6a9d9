#include "gen/scenario/toml/section.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/spelling.h"
#include "core/util/text.h"
#include "core/util/units.h"

namespace crosstalk::scenario {
namespace {

void require_scalar(const Node& node) {
  if (node.kind == Node::Kind::list || node.kind == Node::Kind::table) {
    fail("write one value here, not a list or table");
  }
}

}  // namespace

bool Problems::attempt(const SourceLocation& place, std::string_view subject,
                       const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    add(place, subject.empty() ? error.what() : fmt::format("{}: {}", subject, error.what()));
    return false;
  }
}

void Problems::throw_if_any() const {
  auto sorted = problems_;
  std::ranges::stable_sort(sorted, {}, [](const auto& problem) { return problem.first.line; });
  std::vector<std::string> lines;
  lines.reserve(sorted.size());
  for (const auto& [place, text] : sorted) {
    lines.push_back(fmt::format("{}: {}", place.text(), text));
  }
  if (!lines.empty()) {
    throw Error(join(lines, "\n"));
  }
}

Section::Section(const Node& table, std::string title, Problems& problems)
    : table_(table), title_(std::move(title)), problems_(problems) {
  if (table.kind != Node::Kind::table) {
    problems.add(table.place, fmt::format("{} is a table; begin it with the line {}",
                                          printable(table.key), title_));
  }
}

const Node* Section::node(std::string_view key) {
  known_keys_.emplace_back(key);
  return table_.find(key);
}

const SourceLocation& Section::place_of(std::string_view key) const {
  const Node* found = table_.find(key);
  return found != nullptr ? found->place : table_.place;
}

void Section::report(std::string_view key, std::string_view problem) {
  problems_.add(place_of(key), fmt::format("{}: {}", has(key) ? key : title_, problem));
}

void Section::attempt(std::string_view key, const std::function<void()>& action) {
  problems_.attempt(place_of(key), has(key) ? key : title_, action);
}

void Section::require(std::string_view key, std::string_view example) {
  if (!has(key) && table_.kind == Node::Kind::table) {
    missing_.emplace_back(key, example);
  }
}

bool Section::read(std::string_view key, const std::function<void(const std::string&)>& use) {
  const Node* value = node(key);
  return value != nullptr && problems_.attempt(value->place, key, [&] {
    require_scalar(*value);
    use(value->text);
  });
}

bool Section::read_each(std::string_view key, const std::function<void(const Node&)>& use) {
  const Node* value = node(key);
  if (value == nullptr) {
    return false;
  }
  bool sound = true;
  for (const Node& item :
       value->kind == Node::Kind::list ? std::span{value->children} : std::span{value, 1}) {
    sound &= problems_.attempt(item.place, key, [&] {
      require_scalar(item);
      use(item);
    });
  }
  return sound;
}

void Section::reject_unknown_keys() {
  for (const Node& child : table_.children) {
    if (table_.kind != Node::Kind::table ||
        std::ranges::find(known_keys_, child.key) != known_keys_.end()) {
      continue;
    }
    // TOML gives a line to the table above it, which surprises many.
    const bool of_the_top = !table_.key.empty() && (child.key == "checks" || child.key == "seed");
    const std::string advice =
        of_the_top ? "move it above the first table" : suggest(child.key, known_keys_);
    problems_.add(child.place,
                  fmt::format("unknown key {} in {}; {}", quote(child.key), title_, advice));
    // A misspelt key is not also reported as missing.
    if (const std::string* meant = nearest_choice(child.key, known_keys_);
        meant != nullptr && !of_the_top) {
      std::erase_if(missing_, [&](const auto& entry) { return entry.first == *meant; });
    }
  }
  for (const auto& [key, example] : missing_) {
    problems_.add(table_.place, fmt::format("{} needs a {}; add a line such as {} = {}", title_,
                                            key, key, example));
  }
}

std::int64_t parse_between(const std::string& text, std::int64_t minimum, std::int64_t maximum) {
  const auto value = parse_integer(trim(text));
  if (!value || *value < minimum || *value > maximum) {
    fail("{} is not a whole number from {} to {}", quote(text), minimum, maximum);
  }
  return *value;
}

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lowercase(trim(text)));
  if (found == choices.end()) {
    fail("{} is not offered; {}", quote(text), suggest(text, choices));
  }
  return found - choices.begin();
}

bool parse_boolean(const std::string& text) { return parse_choice(text, {"false", "true"}) == 1; }

std::function<Nanos(const std::string&)> duration_between(Nanos minimum, Nanos maximum) {
  return [=](const std::string& text) {
    const Nanos duration = parse_duration(text);
    if (duration < minimum || duration > maximum) {
      fail("{} is not from {} to {}", quote(text), format_duration(minimum),
           format_duration(maximum));
    }
    return duration;
  };
}

std::string parse_name(const std::string& text) {
  constexpr std::size_t kLongest = 200;
  if (trim(text).empty() || text.size() > kLongest || printable(text) != text) {
    fail("write a name of 1 to {} characters, on one line", kLongest);
  }
  return std::string(trim(text));
}

}  // namespace crosstalk::scenario
