#pragma once

#include <span>
#include <string>

#include "analysis/findings.h"

// Running text for a terminal.

namespace crosstalk::analysis {

// Breaks `text` at spaces. Lines after the first are indented two more.
std::string paragraph(std::string_view text, std::size_t indent = 2);

// Each is empty if there is nothing to list.
std::string list_text(std::string_view title, std::span<const std::string> items);
std::string findings_text(std::span<const Finding> findings);

}  // namespace crosstalk::analysis
