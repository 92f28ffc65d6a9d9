#pragma once

#include <string_view>

// The contents of text files that the build embeds in the program (see embed_text in
// analysis/CMakeLists.txt), so that a page needs no other file.

namespace crosstalk::embedded {

std::string_view d3();
std::string_view charts_script();
std::string_view chart_parts_script();
std::string_view timeline_script();
std::string_view fabric_script();
std::string_view link_map_script();
std::string_view page_style();
std::string_view summary_schema();

}  // namespace crosstalk::embedded
