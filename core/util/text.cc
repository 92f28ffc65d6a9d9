#include "core/util/text.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <fstream>

#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/secret.h"
#include "core/util/spelling.h"
#include "core/util/units.h"

namespace crosstalk {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lowered;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) {
      joined += separator;
    }
    joined += part;
  }
  return joined;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || rest != text.end()) {
    return std::nullopt;
  }
  return value;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (std::iscntrl(code) != 0) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown += letter;
    }
  }
  return shown;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxLength = 80;
  // The user may have put a URL with a password in the wrong place.
  const std::string shown = hide_secrets_in(text);
  text = shown;
  // Avoids truncating in the middle of a UTF-8 character.
  std::size_t end = std::min(text.size(), kMaxLength);
  while (end > 0 && end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) {
    --end;
  }
  return fmt::format("\"{}{}\"", printable(text.substr(0, end)),
                     text.size() > kMaxLength ? "..." : "");
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list_at_most(std::span<const std::string> names, std::size_t maximum) {
  if (names.size() <= maximum) {
    return join(names, ", ");
  }
  return fmt::format("{} and {} more", join(names.first(maximum), ", "), names.size() - maximum);
}

std::string list_briefly(std::span<const std::string> names) { return list_at_most(names, 6); }

std::string suggest(std::string_view given, std::span<const std::string> choices) {
  if (const std::string* nearest = nearest_choice(given, choices)) {
    return fmt::format("did you mean {}?", quote(*nearest));
  }
  return fmt::format("choose from {}", list_at_most(choices, 40));
}

std::string read_text_file(const std::string& path, std::string_view what) {
  constexpr Bytes kMaxFileSize = 4 * kMiB;
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 16 * kKiB> block{};
  while (text.size() <= kMaxFileSize) {
    const ssize_t bytes_read = file ? ::read(file.get(), block.data(), block.size()) : -1;
    if (bytes_read < 0) {
      fail("{}: cannot read the {}: {}; check the path and its permissions", printable(path), what,
           errno_text());
    }
    if (bytes_read == 0) {
      break;
    }
    text.append(block.data(), bytes_read);
  }
  if (text.size() > kMaxFileSize) {
    fail("{}: the {} is larger than the maximum of {}; is this the right file?", printable(path),
         what, format_size(kMaxFileSize));
  }
  if (text.find('\0') != std::string::npos) {
    fail("{}: the {} is not UTF-8 text; save it as UTF-8", printable(path), what);
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string plain;
  for (std::size_t at = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       at < text.size(); ++at) {
    if (text.compare(at, 2, "\r\n") != 0) {
      plain += text[at] == '\r' ? '\n' : text[at];
    }
  }
  return plain;
}

std::optional<std::string> read_first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) {
    return std::nullopt;
  }
  return std::string(trim(line));
}

}  // namespace crosstalk
