#pragma once

#include <fmt/core.h>

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/util/traits.h"
#include "core/util/units.h"
#include "gen/scenario/toml/parsers.h"
#include "gen/scenario/toml/section.h"

// Declares each key of a TOML table once. A function returns the table's rows, bound to the
// variables that they fill in:
//
//   KeyTable timing_keys(Timing& timing) {
//     return {{"rounds", into(timing.rounds, between(1U, 100U)), "How often each phase runs."}};
//   }
//
// read_keys() parses a Section with the rows, which also makes their names the valid keys for the
// file, for --set and for spelling suggestions. markdown_table() turns the same rows into the
// manual's table, and takes each default from the variable's initial value. Rules that involve
// several keys are plain code that runs after read_keys().
//
// To add a key, add a member to a struct in core/plan (and to its `fields` list), add a row, and
// run scripts/update-docs.

namespace crosstalk::scenario {

// How one key is read, and what the manual can derive from its variable and its parser.
struct KeyReader {
  std::function<void(Section&, std::string_view key)> read;
  std::string initial_value = "none";
  std::string accepted_values;
};

struct Key {
  std::string_view name;
  KeyReader reader;
  std::string_view help;  // Markdown, for the manual.
  // Describes a default that is not simply the variable's initial value. {} stands for that value.
  std::string_view default_text = "{}";
};

// Keys are read in this order, so a parser may use the values of earlier rows.
using KeyTable = std::vector<Key>;

KeyTable concatenate(std::initializer_list<KeyTable> tables);
void read_keys(Section& section, const KeyTable& keys);
// Reads a table that has no rules besides its keys, and rejects unknown keys.
void read_table(const Node& table, std::string title, const KeyTable& keys, Problems& problems);
std::string markdown_table(const KeyTable& keys);

// Formats text for the manual as a TOML string, or as "none" if it is empty.
std::string markdown_string(std::string_view text);

// Formats a value for the manual, as it would be written in a scenario.
template <typename Value, typename Parser>
std::string markdown_value(const Value& value, const Parser& parser) {
  if constexpr (InstanceOf<Value, std::optional>) {
    return value ? markdown_value(*value, parser) : "none";
  } else if constexpr (InstanceOf<Parser, ChoiceParser>) {
    return markdown_string(parser.choice_for(value));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return fmt::format("`{}`", value);
  } else if constexpr (MaybeConst<Value, Nanos>) {
    return markdown_string(format_duration(value));
  } else if constexpr (MaybeConst<Value, std::string>) {
    return markdown_string(value);
  } else {
    return "";  // The row must give a default_text, which a test checks.
  }
}

// Parses a single value into `target`, which must outlive the table.
template <typename Target, typename Parser>
KeyReader into(Target& target, const Parser& parser) {
  KeyReader reader{
      [&target, parser = std::decay_t<Parser>(parser)](Section& section, std::string_view key) {
        section.read(key, target, parser);
      },
      markdown_value(target, parser)};
  if constexpr (requires { parser.accepted_values(); }) {
    reader.accepted_values = parser.accepted_values();
  }
  return reader;
}

// Calls `use` with the text of a single value.
KeyReader with_text(std::function<void(const std::string&)> use);
// Calls `use` with each item of a list.
KeyReader with_each_item(std::function<void(const Node&)> use);
// Calls `use` with the whole value, such as a nested table.
KeyReader with_node(std::function<void(const Node&, Problems&)> use);
// Calls `read` with each table of an array of tables, such as [[switch]].
KeyReader with_each_table(std::function<void(Section&)> read);

}  // namespace crosstalk::scenario
