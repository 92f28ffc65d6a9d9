#include "gen/scenario/toml/section.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/spelling.h"
#include "core/util/text.h"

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
  if (std::ranges::count(known_keys_, key) == 0) {
    known_keys_.emplace_back(key);
  }
  return table_.find(key);
}

bool Section::was_read(std::string_view key) const {
  return std::ranges::count(read_keys_, key) > 0;
}

bool Section::is_overridden_by(std::string_view key, std::string_view conflicting_key) const {
  return has(key) && place_of(key).line > 0 && has(conflicting_key) &&
         place_of(conflicting_key).line == 0;
}

const SourceLocation& Section::place_of(std::string_view key) const {
  const Node* found = table_.find(key);
  return found != nullptr ? found->place : table_.place;
}

void Section::report(std::string_view key, std::string_view problem) {
  problems_.add(place_of(key), fmt::format("{}: {}", has(key) ? key : title_, problem));
}

void Section::allow_only_if(std::string_view key, bool allowed, std::string_view problem) {
  if (!allowed && has(key)) {
    report(key, problem);
  }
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
  const bool valid = value != nullptr && problems_.attempt(value->place, key, [&] {
    require_scalar(*value);
    use(value->text);
  });
  if (valid) {
    read_keys_.emplace_back(key);
  }
  return valid;
}

bool Section::read_each(std::string_view key, const std::function<void(const Node&)>& use) {
  const Node* value = node(key);
  if (value == nullptr) {
    return false;
  }
  bool valid = true;
  for (const Node& item : value->items()) {
    valid &= problems_.attempt(item.place, key, [&] {
      require_scalar(item);
      use(item);
    });
  }
  if (valid) {
    read_keys_.emplace_back(key);
  }
  return valid;
}

void Section::reject_unknown_keys() {
  for (const Node& child : table_.children) {
    if (table_.kind != Node::Kind::table ||
        std::ranges::find(known_keys_, child.key) != known_keys_.end()) {
      continue;
    }
    // In TOML a key belongs to the table above it, so a top-level key must precede all tables.
    const bool is_top_level_key =
        !table_.key.empty() && (child.key == "checks" || child.key == "seed");
    const std::string advice =
        is_top_level_key ? "move it above the first table" : suggest(child.key, known_keys_);
    problems_.add(child.place,
                  fmt::format("unknown key {} in {}; {}", quote(child.key), title_, advice));
    // A misspelt key is not also reported as missing.
    if (const std::string* intended = nearest_choice(child.key, known_keys_);
        intended != nullptr && !is_top_level_key) {
      std::erase_if(missing_, [&](const auto& entry) { return entry.first == *intended; });
    }
  }
  for (const auto& [key, example] : missing_) {
    problems_.add(table_.place, fmt::format("{} needs the key `{}`; add a line such as {} = {}",
                                            title_, key, key, example));
  }
}

void for_each_table(Section& parent, std::string_view key,
                    const std::function<void(Section&)>& read) {
  const Node* list = parent.node(key);
  if (list == nullptr) {
    return;
  }
  const std::string title = fmt::format("[[{}]]", key);
  if (list->kind == Node::Kind::table) {
    parent.report(key, fmt::format("write {}, with two pairs of brackets", title));
  }
  for (const Node& table : list->items()) {
    Section section(table, title, parent.problems());
    read(section);
    section.reject_unknown_keys();
  }
}

}  // namespace crosstalk::scenario
