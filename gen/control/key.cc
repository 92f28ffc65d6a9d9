#include "gen/control/key.h"

#include <fmt/format.h>

#include <charconv>

#include "core/error.h"
#include "core/random.h"
#include "core/text.h"

namespace crosstalk::control {

Key read_key_file(const std::string& path) {
  const std::string text = read_text_file(path, "key file");
  const std::string_view digits = trim(text);
  Key key{};
  if (digits.size() != 2 * key.size() ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    fail(
        "{}: a key file holds 64 hex digits and nothing else; make one with `crosstalk keygen "
        "FILE`",
        printable(path));
  }
  for (std::size_t index = 0; index < key.size(); ++index) {
    const std::string_view pair = digits.substr(2 * index, 2);
    std::uint8_t value = 0;
    std::from_chars(pair.begin(), pair.end(), value, 16);
    key[index] = std::byte{value};
  }
  return key;
}

std::string new_key_text() {
  Key key{};
  fill_unguessably(key);
  return fmt::format("{:02x}\n", fmt::join(key, ""));
}

}  // namespace crosstalk::control
