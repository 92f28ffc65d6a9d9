#pragma once

#include <string>
#include <string_view>

#include "analysis/format/utf8.h"
#include "core/util/text.h"

// Escapes text for the HTML pages and for JUnit XML.

namespace crosstalk::analysis {

// Returns `text` as one line that is safe between tags, or in a double-quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : valid_utf8(printable(text))) {
    if (std::string_view("<>&\"").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += "&#" + std::to_string(int{letter}) + ";";
    }
  }
  // These two are valid UTF-8, but XML forbids them even as references.
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (auto at = safe.find(forbidden); at != std::string::npos; at = safe.find(forbidden, at)) {
      safe.replace(at, forbidden.size(), "\uFFFD");
    }
  }
  return safe;
}

}  // namespace crosstalk::analysis
