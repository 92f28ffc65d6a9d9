#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace crosstalk::scenario {

// Where a value was written: a file and its line, or a flag.
struct SourceLocation {
  std::string source;
  std::uint32_t line = 0;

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
};

// Throws on bad syntax, with the line.
Node parse_document(std::string_view text, const std::string& source);

// A value from a flag. What TOML would not take, such as 32MiB, is text.
Node parse_value(std::string_view text, const SourceLocation& place);

}  // namespace crosstalk::scenario
