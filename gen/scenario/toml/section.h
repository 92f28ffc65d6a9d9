#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "gen/scenario/toml/document.h"

namespace crosstalk::scenario {

// Collects a scenario's errors, so that all are shown at once.
class Problems {
 public:
  void add(const SourceLocation& place, std::string text) {
    problems_.emplace_back(place, std::move(text));
  }
  // Runs `action`; if it throws an Error, notes that and gives false.
  bool attempt(const SourceLocation& place, std::string_view subject,
               const std::function<void()>& action);
  void throw_if_any() const;

 private:
  std::vector<std::pair<SourceLocation, std::string>> problems_;
};

// Reads one table. It learns the valid keys from what is asked of it.
class Section : NonMovable {
 public:
  // `title` is as in "[plan]".
  Section(const Node& table, std::string title, Problems& problems);

  const Node* node(std::string_view key);
  bool has(std::string_view key) const { return table_.find(key) != nullptr; }
  const SourceLocation& place_of(std::string_view key) const;
  void report(std::string_view key, std::string_view problem);
  // Reports an Error that `action` throws.
  void attempt(std::string_view key, const std::function<void()>& action);
  void require(std::string_view key, std::string_view example);

  // Each leaves `target` alone, and gives false, if the key is missing or its value is bad.
  bool read(std::string_view key, const std::function<void(const std::string&)>& use);
  // A list, or one value as a list of one.
  bool read_each(std::string_view key, const std::function<void(const Node&)>& use);

  template <typename Target, typename Parse>
  bool read(std::string_view key, Target& target, Parse parse) {
    return read(key, [&](const std::string& text) { target = parse(text); });
  }

  // Call last.
  void reject_unknown_keys();

 private:
  const Node& table_;
  std::string title_;
  Problems& problems_;
  std::vector<std::string> known_keys_;
  std::vector<std::pair<std::string, std::string>> missing_;  // With an example.
};

// Parsers for Section::read.

std::int64_t parse_between(const std::string& text, std::int64_t minimum, std::int64_t maximum);
std::size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);
bool parse_boolean(const std::string& text);
std::string parse_name(const std::string& text);
std::function<Nanos(const std::string&)> duration_between(Nanos minimum, Nanos maximum);

template <typename Integer>
auto between(Integer minimum, Integer maximum) {
  return [=](const std::string& text) {
    return static_cast<Integer>(parse_between(text, minimum, maximum));
  };
}

template <typename Value>
auto one_of(std::initializer_list<std::pair<const char*, Value>> choices) {
  std::vector<std::string> names;
  std::vector<Value> values;
  for (const auto& [name, value] : choices) {
    names.emplace_back(name);
    values.push_back(value);
  }
  return [=](const std::string& text) -> Value { return values[parse_choice(text, names)]; };
}

}  // namespace crosstalk::scenario
