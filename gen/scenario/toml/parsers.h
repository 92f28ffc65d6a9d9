#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/util/clock.h"
#include "core/util/enum_names.h"

// Parsers for the values of scenario keys and command-line flags. A parser takes the text of a
// value, and returns the value or throws an Error that says how to write it. Those that are structs
// can also describe what they accept, for the manual. core/util/units.h parses sizes and rates.

namespace crosstalk::scenario {

std::int64_t parse_between(const std::string& text, std::int64_t minimum, std::int64_t maximum);
// Returns the index of the choice. Case, underscores and surrounding spaces are ignored, so
// NCCL's "AllReduce" is all_reduce.
std::size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);
bool parse_boolean(const std::string& text);
std::string parse_name(const std::string& text);

// Formats choices as in: `"a"`, `"b"` or `"c"`.
std::string describe_choices(std::span<const std::string> choices);

template <typename Integer>
struct IntegerParser {
  Integer minimum;
  Integer maximum;

  Integer operator()(const std::string& text) const {
    return static_cast<Integer>(parse_between(text, minimum, maximum));
  }
  std::string accepted_values() const {
    return std::to_string(minimum) + " to " + std::to_string(maximum);
  }
};

struct DurationParser {
  Nanos minimum;
  Nanos maximum;

  Nanos operator()(const std::string& text) const;
  std::string accepted_values() const;
};

template <typename Value>
struct ChoiceParser {
  std::vector<std::string> names;
  std::vector<Value> values;  // One for each name.

  Value operator()(const std::string& text) const { return values[parse_choice(text, names)]; }
  std::string accepted_values() const { return describe_choices(names); }
  // Returns an empty string if `value` is not one of the choices.
  std::string choice_for(const Value& value) const {
    for (std::size_t index = 0; index < values.size(); ++index) {
      if (values[index] == value) {
        return names[index];
      }
    }
    return "";
  }
};

template <typename Integer>
IntegerParser<Integer> between(Integer minimum, Integer maximum) {
  return {minimum, maximum};
}

inline DurationParser duration_between(Nanos minimum, Nanos maximum) { return {minimum, maximum}; }

template <typename Value>
ChoiceParser<Value> one_of(std::initializer_list<std::pair<const char*, Value>> choices) {
  ChoiceParser<Value> parser;
  for (const auto& [name, value] : choices) {
    parser.names.emplace_back(name);
    parser.values.push_back(value);
  }
  return parser;
}

// Parses an enumeration whose values are in the order of `names`.
template <typename Enum>
ChoiceParser<Enum> named(std::span<const std::string_view> names = kEnumNames<Enum>) {
  ChoiceParser<Enum> parser;
  for (const std::string_view name : names) {
    parser.values.push_back(static_cast<Enum>(parser.names.size()));
    parser.names.emplace_back(name);
  }
  return parser;
}

}  // namespace crosstalk::scenario
