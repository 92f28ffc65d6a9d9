#include "gen/scenario/toml/redaction.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/secret.h"
#include "core/util/text.h"
#include "gen/scenario/toml/document.h"

namespace crosstalk::scenario {
namespace {

// Returns the string literal at the start of `text`, with its quotes. An unterminated literal runs
// to the end of its line or, if it is a multi-line literal, to the end of the text.
std::string_view string_literal_at(std::string_view text) {
  const char quote_mark = text.front();
  const std::string triple(3, quote_mark);
  const std::string_view delimiter = text.substr(0, text.starts_with(triple) ? 3 : 1);
  text = delimiter.size() == 1 ? text.substr(0, text.find('\n')) : text;
  for (std::size_t index = delimiter.size(); index < text.size(); ++index) {
    if (quote_mark == '"' && text[index] == '\\') {
      ++index;
    } else if (text.substr(index).starts_with(delimiter)) {
      // In a multi-line string, the content may end in quotes just before the closing delimiter.
      return text.substr(
          0, delimiter.size() == 1 ? index + 1 : text.find_first_not_of(quote_mark, index));
    }
  }
  return text;
}

// A value that starts with a URL is treated as one URL, because an invalid URL may contain spaces.
std::string redact_value(std::string_view value) {
  const std::string_view first_word = trim(value).substr(0, trim(value).find_first_of(" \t\n"));
  return first_word.find("://") != std::string_view::npos ? hide_url_secrets(value)
                                                          : hide_secrets_in(value);
}

// Formats `value` as a double-quoted TOML string.
std::string to_toml_string(std::string_view value) {
  std::string literal = "\"";
  for (const char letter : value) {
    const bool is_special =
        letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ';
    literal += is_special ? fmt::format("\\u{:04x}", int{letter}) : std::string{letter};
  }
  return literal + '"';
}

std::string redact_literal(std::string_view literal) {
  const std::string value = parse_value(literal, {}).text;
  const std::string redacted = redact_value(value);
  if (redacted == value) {
    return std::string(literal);
  }
  // parse_value() returns an invalid literal unchanged, and that needs no new quotes.
  return value == literal ? redacted : to_toml_string(redacted);
}

}  // namespace

std::string redact_document(std::string_view text) {
  std::string redacted;
  while (!text.empty()) {
    std::string_view part;
    if (text.front() == '"' || text.front() == '\'') {
      part = string_literal_at(text);
      redacted += redact_literal(part);
    } else {
      // This is a comment, or text between strings: keys, and values that lack their quotes.
      part = text.substr(0, text.find_first_of(text.front() == '#' ? "\n" : "\"'#", 1));
      redacted += hide_secrets_in(part);
    }
    text.remove_prefix(part.size());
  }
  return redacted;
}

std::string redact_line(std::string_view line) {
  const std::string redacted = redact_document(line);
  return redacted == line ? redacted : redacted.substr(0, redacted.find(kHidden) + kHidden.size());
}

std::string redact_override(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string_view key = assignment.substr(0, equals);
  if (equals == std::string_view::npos || key.find_first_of("/?@") != std::string_view::npos) {
    return hide_url_secrets(assignment);
  }
  const std::string_view value = assignment.substr(equals + 1);
  if (parse_value(trim(value), {}).text != trim(value)) {
    return fmt::format("{}={}", key, redact_document(value));
  }
  return fmt::format("{}={}", key,
                     trim(key).ends_with("url") ? hide_url_secrets(value) : redact_value(value));
}

std::string redact_overrides(std::span<const std::string> assignments) {
  std::vector<std::string> redacted;
  std::ranges::transform(assignments, std::back_inserter(redacted), redact_override);
  return join(redacted, "\n");
}

}  // namespace crosstalk::scenario
