#include "gen/scenario/toml/parsers.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"
#include "core/util/units.h"

namespace crosstalk::scenario {

std::int64_t parse_between(const std::string& text, std::int64_t minimum, std::int64_t maximum) {
  const auto value = parse_integer(trim(text));
  if (!value || *value < minimum || *value > maximum) {
    fail("{} is not a whole number from {} to {}", quote(text), minimum, maximum);
  }
  return *value;
}

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto without_underscores = [](std::string word) {
    std::erase(word, '_');
    return word;
  };
  const auto found =
      std::ranges::find(choices, without_underscores(lowercase(trim(text))), without_underscores);
  if (found == choices.end()) {
    fail("{} is invalid; {}", quote(text), suggest(text, choices));
  }
  return found - choices.begin();
}

bool parse_boolean(const std::string& text) { return parse_choice(text, {"false", "true"}) == 1; }

std::string parse_name(const std::string& text) {
  constexpr std::size_t kMaxLength = 200;
  if (trim(text).empty() || text.size() > kMaxLength || printable(text) != text) {
    fail("write a name of 1 to {} characters, on one line", kMaxLength);
  }
  return std::string(trim(text));
}

std::string describe_choices(std::span<const std::string> choices) {
  std::string text;
  for (const std::string& choice : choices) {
    if (!text.empty()) {
      text += &choice == &choices.back() ? " or " : ", ";
    }
    text += fmt::format("`\"{}\"`", choice);
  }
  return text;
}

Nanos DurationParser::operator()(const std::string& text) const {
  const Nanos duration = parse_duration(text);
  if (duration < minimum || duration > maximum) {
    fail("{} is out of range; write a time from {}", quote(text), accepted_values());
  }
  return duration;
}

std::string DurationParser::accepted_values() const {
  return fmt::format("{} to {}", format_duration(minimum), format_duration(maximum));
}

}  // namespace crosstalk::scenario
