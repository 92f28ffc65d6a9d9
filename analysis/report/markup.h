#pragma once

#include <string>
#include <string_view>

#include "core/text.h"

namespace crosstalk::analysis {

// One line, as text in HTML or XML: between tags, or in an attribute's double quotes.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += "&#" + std::to_string(int{letter}) + ";";
    }
  }
  return safe;
}

}  // namespace crosstalk::analysis
