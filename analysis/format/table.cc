#include "analysis/format/table.h"

#include <algorithm>

namespace crosstalk::analysis {
namespace {

// Counts characters, not bytes, by skipping UTF-8's continuation bytes.
std::size_t width_of(const std::string& cell) {
  return std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string Table::text() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      text += "  ";
      text += column < left_columns_ ? row[column] + padding : padding + row[column];
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace crosstalk::analysis
