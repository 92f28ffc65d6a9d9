#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A parsed TOML document, as a tree in which every value knows where it was written. --set edits
// this tree before any key is read, and only document.cc needs to include toml++.

namespace crosstalk::scenario {

// Where a value was written: a file and its line, or a flag.
struct SourceLocation {
  std::string source;
  std::uint32_t line = 0;  // Zero for a flag or an environment variable.

  std::string text() const;
};

// A TOML value. Scalars are kept as text, since each key has a parser of its own.
struct Node {
  enum class Kind : std::uint8_t { text, number, boolean, list, table };

  Kind kind = Kind::table;
  std::string key;
  std::string text;
  std::vector<Node> children;
  SourceLocation place;

  Node* find(std::string_view child_key);
  const Node* find(std::string_view child_key) const;
  // The items of a list. Any other value counts as a list of one.
  std::span<const Node> items() const {
    return kind == Kind::list ? std::span<const Node>(children) : std::span<const Node>(this, 1);
  }
};

// Throws an Error that quotes the line if the syntax is invalid.
Node parse_document(std::string_view text, const std::string& source);

// Parses a flag's value. Anything that is not valid TOML, such as an unquoted 32MiB, becomes text.
Node parse_value(std::string_view text, const SourceLocation& place);

}  // namespace crosstalk::scenario
