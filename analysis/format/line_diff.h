#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crosstalk::analysis {

// The lines that differ, each after - or +, with a few around them. Empty if none does.
std::vector<std::string> changed_lines(std::string_view before, std::string_view after);

}  // namespace crosstalk::analysis
