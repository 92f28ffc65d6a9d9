#pragma once

#include <string_view>

// Files that the build puts into the program.

namespace crosstalk::embedded {

std::string_view d3();
std::string_view charts_script();
std::string_view fabric_script();
std::string_view page_style();
std::string_view summary_schema();

}  // namespace crosstalk::embedded
