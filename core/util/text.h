#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace crosstalk {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::optional<std::int64_t> parse_integer(std::string_view text);

// Control characters become escapes, so that nobody's text can steer a terminal.
std::string printable(std::string_view text);
// In double quotes, printable, and cut short if long.
std::string quote(std::string_view text);

// "1 host", "3 hosts".
std::string count_of(std::size_t count, std::string_view noun);
// "a, b, c and 5 more".
std::string list_at_most(std::span<const std::string> names, std::size_t maximum);
std::string list_briefly(std::span<const std::string> names);

// `did you mean "size"?` if a choice is near `given`, or else the choices.
std::string suggest(std::string_view given, std::span<const std::string> choices);

// Reads a small file without its byte-order mark, and with plain line ends. `what` names it in
// errors.
std::string read_text_file(const std::string& path, std::string_view what);
// The first line of a file such as those in sysfs, if it can be read.
std::optional<std::string> read_first_line(const std::string& path);

}  // namespace crosstalk
