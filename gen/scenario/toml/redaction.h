#pragma once

#include <span>
#include <string>
#include <string_view>

// Removes the logins and queries of URLs from a scenario's text and from --set values, so that they
// can be shown or stored without leaking a secret.

namespace crosstalk::scenario {

// Redacts TOML, which need not be valid. Strings are unescaped first, so escapes cannot hide a URL.
std::string redact_document(std::string_view text);
// Redacts a line that has a syntax error. The end of a URL cannot be found reliably in such a line,
// so everything after the first secret is dropped.
std::string redact_line(std::string_view line);
// Redacts one KEY=VALUE.
std::string redact_override(std::string_view assignment);
// Redacts each KEY=VALUE, and returns them one per line.
std::string redact_overrides(std::span<const std::string> assignments);

}  // namespace crosstalk::scenario
