#pragma once

#include <string>
#include <string_view>
#include <vector>

// Compares two texts line by line, for the files that users attach to a run.

namespace crosstalk::analysis {

// Returns the removed and added lines, prefixed by - or +, with a few lines of context. The result
// is empty if the texts are the same.
std::vector<std::string> changed_lines(std::string_view before, std::string_view after);

}  // namespace crosstalk::analysis
