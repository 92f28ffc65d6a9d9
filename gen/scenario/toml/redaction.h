#pragma once

#include <span>
#include <string>
#include <string_view>

// A scenario's text and its overrides as they may be shown or stored: without the logins and
// queries of any URLs in them.

namespace crosstalk::scenario {

// For TOML, which need not be valid. Strings are judged by their values, however they are escaped.
std::string redact_document(std::string_view text);
// For a line with a syntax error, where a URL's end cannot be told: nothing after a secret is kept.
std::string redact_line(std::string_view line);
// For one KEY=VALUE.
std::string redact_override(std::string_view assignment);
// One on each line.
std::string redact_overrides(std::span<const std::string> assignments);

}  // namespace crosstalk::scenario
