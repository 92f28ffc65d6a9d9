#pragma once

#include <string>
#include <string_view>

// Turns a cabling file into text. It may be far larger than other input files, and a spreadsheet
// may have saved it as UTF-16.

namespace crosstalk::scenario {

// Stops reading once the file is too large for decode_cabling_text().
std::string read_cabling_bytes(const std::string& path);

// Returns the text without a byte-order mark, and with "\n" at the ends of lines.
std::string decode_cabling_text(const std::string& path, std::string_view bytes);

}  // namespace crosstalk::scenario
