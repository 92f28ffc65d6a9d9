#include "gen/protocol/key.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"

namespace crosstalk::protocol {
namespace {

namespace fs = std::filesystem;

std::optional<Key> find_key_in(std::string_view text) {
  std::string digits;
  for (const std::string_view line : split(text, '\n')) {
    digits += trim(line.substr(0, line.find('#')));
  }
  Key key{};
  if (digits.size() != 2 * key.size() ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < key.size(); ++index) {
    const std::string_view pair = std::string_view(digits).substr(2 * index, 2);
    std::uint8_t value = 0;
    std::from_chars(pair.begin(), pair.end(), value, 16);
    key[index] = std::byte{value};
  }
  return key;
}

// systemd shares a service's copy with that service alone, by an ACL that shows as group access.
bool is_systemd_credential(const std::string& path) {
  const char* folder = std::getenv("CREDENTIALS_DIRECTORY");
  std::error_code error;
  return folder != nullptr && fs::equivalent(fs::absolute(path).parent_path(), folder, error);
}

}  // namespace

Key parse_key(std::string_view text, const std::string& place) {
  const std::optional<Key> key = find_key_in(text);
  if (!key) {
    fail(
        "{}: a key file holds 64 hex digits and nothing else; make one with `crosstalk keygen "
        "FILE`",
        printable(place));
  }
  return *key;
}

KeyFile read_key_file(const std::string& path) {
  KeyFile file{parse_key(read_text_file(path, "key file"), path)};
  const fs::file_status status = fs::status(path);
  // The mode of a pipe or a terminal says nothing about where the key is kept.
  const auto allows = [&](fs::perms access) {
    return fs::is_regular_file(status) && (status.permissions() & access) != fs::perms::none;
  };
  if (allows(fs::perms::group_write | fs::perms::others_write)) {
    fail(
        "{0}: other users can write this key file, and so take control of the agents; run `chmod "
        "600 {0}`, or make a new key if it may have been changed",
        printable(path));
  }
  if (allows(fs::perms::group_read | fs::perms::others_read) && !is_systemd_credential(path)) {
    file.warning = fmt::format(
        "{0}: other users can read this key file, and whoever has the key can load the network; "
        "run `chmod 600 {0}`",
        printable(path));
  }
  return file;
}

void refuse_key_in(std::string_view text, const std::string& path, std::string_view what) {
  if (find_key_in(text)) {
    fail("{}: this file holds a key, so it cannot be the {}; give a key only to --key-file",
         printable(path), what);
  }
}

std::string read_input_file(const std::string& path, std::string_view what) {
  std::string text = read_text_file(path, what);
  refuse_key_in(text, path, what);
  return text;
}

std::string new_key_text() {
  Key key{};
  fill_secure_random(key);
  return fmt::format("{:02x}\n", fmt::join(key, ""));
}

}  // namespace crosstalk::protocol
