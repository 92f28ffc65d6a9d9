#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// String helpers: parsing, formatting lists and user input for messages, and reading text files.

namespace crosstalk {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::optional<std::int64_t> parse_integer(std::string_view text);

// Escapes control characters, so that untrusted text cannot send commands to a terminal.
std::string printable(std::string_view text);
// Formats user input for a message: in double quotes, printable, without URL secrets, and truncated
// if it is long.
std::string quote(std::string_view text);

// Returns text such as "1 host" or "3 hosts".
std::string count_of(std::size_t count, std::string_view noun);
// Returns text such as "a, b, c and 5 more". list_briefly() shows at most six names.
std::string list_at_most(std::span<const std::string> names, std::size_t maximum);
std::string list_briefly(std::span<const std::string> names);

// Returns `did you mean "size"?` if a choice is close to `given`, and otherwise lists the choices.
std::string suggest(std::string_view given, std::span<const std::string> choices);

// Reads a file of up to 4 MiB, removes any byte-order mark, and converts line endings to "\n".
// `what` describes the file in error messages.
std::string read_text_file(const std::string& path, std::string_view what);
// Returns the trimmed first line of a file, such as one in sysfs, or nothing if it is unreadable.
std::optional<std::string> read_first_line(const std::string& path);

}  // namespace crosstalk
