#include "gen/scenario/cabling/file_text.h"

#include <boost/locale/encoding_utf.hpp>
#include <fcntl.h>

#include <array>

#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/text.h"
#include "core/util/units.h"
#include "gen/protocol/key.h"

namespace crosstalk::scenario {
namespace {

constexpr Bytes kMaxCablingSize = 64 * kMiB;

// The bytes begin with a byte-order mark.
std::string utf8_from_utf16(const std::string& path, std::string_view bytes) {
  const std::size_t high = bytes.starts_with('\xFE') ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<std::uint8_t>(bytes[at + high]) << 8 |
                                   static_cast<std::uint8_t>(bytes[at + 1 - high]));
  }
  // A last byte by itself becomes half of a surrogate pair, which is invalid too.
  units.append(bytes.size() % 2, 0xD800);
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    fail("{}: the cabling list cannot be read as UTF-16; save it as CSV in UTF-8", printable(path));
  }
}

}  // namespace

std::string read_cabling_bytes(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string bytes;
  std::array<char, 16 * kKiB> block{};
  while (bytes.size() <= kMaxCablingSize) {
    const ssize_t bytes_read = file ? ::read(file.get(), block.data(), block.size()) : -1;
    if (bytes_read < 0) {
      fail("{}: cannot read the cabling list: {}; check the path and its permissions",
           printable(path), errno_text());
    }
    if (bytes_read == 0) {
      break;
    }
    bytes.append(block.data(), bytes_read);
  }
  return bytes;
}

std::string decode_cabling_text(const std::string& path, std::string_view bytes) {
  if (bytes.size() > kMaxCablingSize) {
    fail("{}: the cabling list is larger than the maximum of {}; list only the fabric under test",
         printable(path), format_size(kMaxCablingSize));
  }
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = is_utf16 ? utf8_from_utf16(path, bytes) : std::string(bytes);
  if (text.find('\0') != std::string::npos) {
    fail("{}: the cabling list is a workbook or another binary file; save it as CSV in UTF-8",
         printable(path));
  }
  std::size_t size = 0;
  for (std::size_t at = text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0; at < text.size();
       ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') {
      text[size++] = text[at] == '\r' ? '\n' : text[at];
    }
  }
  text.resize(size);
  protocol::refuse_key_in(std::string_view(text).substr(0, kMiB), path, "cabling list");
  return text;
}

}  // namespace crosstalk::scenario
