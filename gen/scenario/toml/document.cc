#include "gen/scenario/toml/document.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::scenario {
namespace {

std::string scalar_text(const toml::node& value) {
  if (const auto* integer = value.as_integer()) {
    return std::to_string(integer->get());
  }
  if (const auto* real = value.as_floating_point()) {
    return fmt::format("{}", real->get());
  }
  if (const auto* boolean = value.as_boolean()) {
    return boolean->get() ? "true" : "false";
  }
  return value.value_or(std::string("a date or time"));
}

// The recursion is bounded, because toml++ limits the depth of nesting.
Node to_node(const toml::node& value, std::string_view key, const std::string& source,
             bool with_line_numbers) {
  Node node{.key = std::string(key),
            .place = {source, with_line_numbers ? value.source().begin.line : 0}};
  if (const auto* table = value.as_table()) {
    for (const auto& [name, child] : *table) {
      node.children.push_back(to_node(child, name.str(), source, with_line_numbers));
    }
  } else if (const auto* array = value.as_array()) {
    node.kind = Node::Kind::list;
    for (const toml::node& child : *array) {
      node.children.push_back(to_node(child, key, source, with_line_numbers));
    }
  } else {
    node.text = scalar_text(value);
    node.kind = value.is_boolean() ? Node::Kind::boolean : Node::Kind::text;
    node.kind = value.is_number() ? Node::Kind::number : node.kind;
  }
  return node;
}

}  // namespace

std::string SourceLocation::text() const {
  return line > 0 ? fmt::format("{}:{}", printable(source), line) : printable(source);
}

Node* Node::find(std::string_view child_key) {
  const auto found = std::ranges::find(children, child_key, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

const Node* Node::find(std::string_view child_key) const {
  const auto found = std::ranges::find(children, child_key, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

Node parse_document(std::string_view text, const std::string& source) {
  try {
    Node root = to_node(toml::parse(text), "", source, true);
    root.place.line = 1;
    return root;
  } catch (const toml::parse_error& error) {
    const SourceLocation place{source, error.source().begin.line};
    const auto lines = split(text, '\n');
    const std::string_view line = place.line - 1 < lines.size() ? trim(lines[place.line - 1]) : "";
    const bool unquoted =
        line.find('=') != std::string_view::npos && line.find('"') == std::string_view::npos;
    fail("{}: not valid TOML: {}\n    {}{}", place.text(), printable(error.description()),
         printable(redact_line(line).substr(0, 100)),
         unquoted ? "\n    Names, sizes and times go in straight quotes: size = \"32MiB\"" : "");
  }
}

Node parse_value(std::string_view text, const SourceLocation& place) {
  try {
    const toml::table table = toml::parse(fmt::format("value = {}", text));
    return to_node(*table.get("value"), "", place.source, false);
  } catch (const toml::parse_error&) {
    return {.kind = Node::Kind::text, .text = std::string(text), .place = place};
  }
}

}  // namespace crosstalk::scenario
