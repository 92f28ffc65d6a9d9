#include "gen/scenario/toml/key_table.h"

#include <utility>

namespace crosstalk::scenario {

KeyTable concatenate(std::initializer_list<KeyTable> tables) {
  KeyTable all;
  for (const KeyTable& table : tables) {
    all.insert(all.end(), table.begin(), table.end());
  }
  return all;
}

void read_keys(Section& section, const KeyTable& keys) {
  for (const Key& key : keys) {
    key.reader.read(section, key.name);
  }
}

void read_table(const Node& table, std::string title, const KeyTable& keys, Problems& problems) {
  Section section(table, std::move(title), problems);
  read_keys(section, keys);
  section.reject_unknown_keys();
}

std::string markdown_table(const KeyTable& keys) {
  std::string text = "| Key | Default | Meaning |\n|---|---|---|\n";
  for (const auto& [name, reader, help, default_text] : keys) {
    const std::string& values = reader.accepted_values;
    text += fmt::format("| `{}` | {} | {}{} |\n", name,
                        fmt::format(fmt::runtime(default_text), reader.initial_value), help,
                        values.empty() ? "" : fmt::format(" Values: {}.", values));
  }
  return text;
}

std::string markdown_string(std::string_view text) {
  return text.empty() ? "none" : fmt::format("`\"{}\"`", text);
}

KeyReader with_text(std::function<void(const std::string&)> use) {
  return {
      [use = std::move(use)](Section& section, std::string_view key) { section.read(key, use); }};
}

KeyReader with_each_item(std::function<void(const Node&)> use) {
  return {[use = std::move(use)](Section& section, std::string_view key) {
    section.read_each(key, use);
  }};
}

KeyReader with_node(std::function<void(const Node&, Problems&)> use) {
  return {[use = std::move(use)](Section& section, std::string_view key) {
    if (const Node* value = section.node(key)) {
      use(*value, section.problems());
    }
  }};
}

KeyReader with_each_table(std::function<void(Section&)> read) {
  return {[read = std::move(read)](Section& section, std::string_view key) {
    for_each_table(section, key, read);
  }};
}

}  // namespace crosstalk::scenario
