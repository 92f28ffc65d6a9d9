#include "analysis/format/utf8.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace crosstalk::analysis {

std::string valid_utf8(std::string text) {
  const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
  if (std::ranges::all_of(text, is_ascii)) {
    return text;  // Nearly all text is, and a large page has millions of cells.
  }
  // Boost's decoders would also drop the valid byte that follows a broken sequence.
  using Text = nlohmann::ordered_json;
  return Text::parse(Text(text).dump(-1, ' ', false, Text::error_handler_t::replace));
}

}  // namespace crosstalk::analysis
