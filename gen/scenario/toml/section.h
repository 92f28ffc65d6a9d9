#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/util/owned.h"
#include "gen/scenario/toml/document.h"
#include "gen/scenario/toml/parsers.h"

// Reads the keys of a TOML table, and collects errors instead of stopping at the first one. The
// scenario's own keys are declared with key_table.h, which is built on this.

namespace crosstalk::scenario {

// Collects errors, so that the user sees all of them at once.
class Problems {
 public:
  void add(const SourceLocation& place, std::string text) {
    problems_.emplace_back(place, std::move(text));
  }
  // Runs `action`. If it throws an Error, records that under `subject` and returns false.
  bool attempt(const SourceLocation& place, std::string_view subject,
               const std::function<void()>& action);
  std::size_t count() const { return problems_.size(); }
  // Throws one Error that lists every problem, sorted by line.
  void throw_if_any() const;

 private:
  std::vector<std::pair<SourceLocation, std::string>> problems_;
};

// One TOML table that is being read. A key is known once something has tried to read it, and
// reject_unknown_keys() reports all others.
class Section : NonMovable {
 public:
  // `title` names the table in errors, as in "[plan]".
  Section(const Node& table, std::string title, Problems& problems);

  // Marks `key` as known, and returns its value or null.
  const Node* node(std::string_view key);

  // Each of these returns false if the key is missing or its value is invalid.
  bool read(std::string_view key, const std::function<void(const std::string&)>& use);
  // Calls `use` for each item of a list. A single value counts as a list of one.
  bool read_each(std::string_view key, const std::function<void(const Node&)>& use);
  template <typename Target, typename Parse>
  bool read(std::string_view key, Target& target, Parse parse) {
    return read(key, [&](const std::string& text) { target = parse(text); });
  }

  bool has(std::string_view key) const { return table_.find(key) != nullptr; }
  // Whether `key` has been read and its value was valid.
  bool was_read(std::string_view key) const;
  // Sets `target` unless `key` was read. It is for a default that depends on other keys.
  template <typename Target, typename Value>
  void set_default(std::string_view key, Target& target, const Value& value) const {
    if (!was_read(key)) {
      target = value;
    }
  }
  // Whether the file has `key`, and --set gave `conflicting_key`. The flag then takes precedence.
  bool is_overridden_by(std::string_view key, std::string_view conflicting_key) const;

  // The location of `key`, or of the table if the key is missing.
  const SourceLocation& place_of(std::string_view key) const;
  Problems& problems() const { return problems_; }

  void report(std::string_view key, std::string_view problem);
  // Reports `problem` if the table has `key` and `allowed` is false.
  void allow_only_if(std::string_view key, bool allowed, std::string_view problem);
  // Reports any Error that `action` throws as a problem with `key`.
  void attempt(std::string_view key, const std::function<void()>& action);
  // If `key` is missing, reject_unknown_keys() reports that and suggests `example` as its value.
  void require(std::string_view key, std::string_view example);

  // Reports unknown keys and missing required ones. Call it after every key has been read.
  void reject_unknown_keys();

 private:
  const Node& table_;
  std::string title_;
  Problems& problems_;
  std::vector<std::string> known_keys_;
  std::vector<std::string> read_keys_;
  std::vector<std::pair<std::string, std::string>> missing_;  // Each key and its example value.
};

// Calls `read` for each [[key]] table of `parent`, and then rejects that table's unknown keys.
void for_each_table(Section& parent, std::string_view key,
                    const std::function<void(Section&)>& read);

}  // namespace crosstalk::scenario
