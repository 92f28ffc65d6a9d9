#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/format/table.h"

// Lays out paragraphs, lists and tables for a terminal that is 100 columns wide.

namespace crosstalk::analysis {

inline constexpr std::string_view kEmulated =
    "These figures are emulated: they come from Soft-RoCE or virtual ports, not from hardware.";

// Wraps `text` at spaces. Lines after the first are indented by two more spaces.
std::string paragraph(std::string_view text, std::size_t indent = 2);
std::string paragraphs(std::span<const std::string> texts);
// These three return an empty string if there is nothing to show.
std::string emulated_line(bool emulated);
std::string table_text(std::string_view title, const std::optional<Table>& table);
std::string list_text(std::string_view title, std::span<const std::string> items);

using Sentences = std::vector<std::string>;

}  // namespace crosstalk::analysis
