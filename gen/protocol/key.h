#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// The pre-shared key of the control plane: making, parsing and reading it from a file.

namespace crosstalk::protocol {

// The secret that a controller and its agents share.
using Key = std::array<std::byte, 32>;

// A key is 64 hex digits. Blank lines and # comments are ignored. Errors name `place`,
// and never show the text.
Key parse_key(std::string_view text, const std::string& place);
std::string new_key_text();

struct KeyFile {
  Key key{};
  std::optional<std::string> warning;  // Set if other users can read the file.
};
// Throws if other users can write the file.
KeyFile read_key_file(const std::string& path);

// Reads any other text file that the user names. It refuses a key given by mistake, which
// would otherwise be quoted in an error, looked up as a host name, or stored with the results.
std::string read_input_file(const std::string& path, std::string_view what);
// The same check, for a file that has been read in another way.
void refuse_key_in(std::string_view text, const std::string& path, std::string_view what);

}  // namespace crosstalk::protocol
