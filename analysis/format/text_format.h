#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/format/table.h"

// Running text for a terminal.

namespace crosstalk::analysis {

inline constexpr std::string_view kEmulated =
    "These figures are emulated: they come from Soft-RoCE or virtual ports, not from hardware.";

// Breaks `text` at spaces. Lines after the first are indented two more.
std::string paragraph(std::string_view text, std::size_t indent = 2);
std::string paragraphs(std::span<const std::string> texts);
// Each is empty if there is nothing to list.
std::string emulated_line(bool emulated);
std::string table_text(std::string_view title, const std::optional<Table>& table);
std::string list_text(std::string_view title, std::span<const std::string> items);

using Sentences = std::vector<std::string>;

}  // namespace crosstalk::analysis
