#include "core/util/secret.h"

#include <algorithm>
#include <cctype>

namespace crosstalk {
namespace {

constexpr std::string_view kSchemeSeparator = "://";
constexpr std::size_t kNotFound = std::string_view::npos;

// A word counts as a URL if it has a scheme, a "user:password@" or a "?name=value".
bool looks_like_url(std::string_view word) {
  return word.find(kSchemeSeparator) != kNotFound || word.find('@', word.find(':')) != kNotFound ||
         word.find('=', word.find('?')) != kNotFound;
}

// Whether the text is "host" or "host:port", rather than the start of "user:password".
bool is_plain_authority(std::string_view authority) {
  const std::size_t colon =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  return colon == kNotFound || authority.size() == colon + 1 ||
         std::isdigit(static_cast<unsigned char>(authority[colon + 1])) != 0;
}

}  // namespace

std::string hide_url_secrets(std::string_view url) {
  const std::size_t scheme_end = url.find(kSchemeSeparator);
  const std::size_t start =
      scheme_end < url.find_first_of("?@") ? scheme_end + kSchemeSeparator.size() : 0;
  std::string shown(url.substr(0, start));
  std::string_view rest = url.substr(start);
  // A password may contain any character, so the login is assumed to extend to the last @. The
  // exception is an @ in the query of a well-formed URL.
  const std::size_t path = rest.find_first_of("/?#");
  const std::size_t query = rest.find_first_of("?#;");
  if (const std::size_t at = rest.rfind('@'); at != kNotFound) {
    if (at < query) {
      shown += kHidden;
      rest.remove_prefix(at);
    } else if (rest.find('@') < query || query < path ||
               !is_plain_authority(rest.substr(0, path))) {
      return shown + std::string(kHidden);
    }
  } else if (start > 0 && !is_plain_authority(rest.substr(0, path))) {
    return shown + std::string(kHidden);
  }
  const std::size_t end = rest.find_first_of("?#;");
  return end == kNotFound ? shown + std::string(rest)
                          : shown + std::string(rest.substr(0, end + 1)) + std::string(kHidden);
}

std::string hide_secrets_in(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n\"<>"));
    // Punctuation that follows a URL is kept.
    const std::string_view url = word.substr(0, word.find_last_not_of("')]},;") + 1);
    shown += looks_like_url(url) ? hide_url_secrets(url) : std::string(url);
    const std::size_t next = std::min(word.size() + 1, text.size());
    shown += text.substr(url.size(), next - url.size());
    text.remove_prefix(next);
  }
  return shown;
}

}  // namespace crosstalk
