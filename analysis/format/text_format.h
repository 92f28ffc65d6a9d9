#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/findings.h"
#include "analysis/grid.h"

// Running text for a terminal.

namespace crosstalk::analysis {

inline constexpr std::string_view kEmulated =
    "These figures are emulated: they come from Soft-RoCE or virtual ports, not from hardware.";

// Breaks `text` at spaces. Lines after the first are indented two more.
std::string paragraph(std::string_view text, std::size_t indent = 2);
std::string paragraphs(std::span<const std::string> texts);
// "loss on gpu03".
std::string title_of(const Finding& finding);
// "packet loss at gpu03".
std::string in_plain_words(const Finding& finding);

// Each is empty if there is nothing to list.
std::string emulated_line(bool emulated);
std::string grid_text(std::string_view title, const std::optional<Grid>& grid);
std::string list_text(std::string_view title, std::span<const std::string> items);
std::string findings_text(std::span<const Finding> findings);

}  // namespace crosstalk::analysis
