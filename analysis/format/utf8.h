#pragma once

// Names, notes and switch labels come from outside, and may hold any bytes. Every output that
// declares UTF-8 passes such text through here, in its escaping function.

#include <string>

namespace crosstalk::analysis {

// Replaces each invalid sequence with U+FFFD, exactly as in summary.json.
std::string valid_utf8(std::string text);

}  // namespace crosstalk::analysis
