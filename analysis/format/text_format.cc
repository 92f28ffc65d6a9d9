#include "analysis/format/text_format.h"

#include <fmt/core.h>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kLineWidth = 100;

}  // namespace

std::string paragraph(std::string_view text, std::size_t indent) {
  std::string lines(indent, ' ');
  std::size_t line_begin = 0;
  for (const std::string_view word : split(text, ' ')) {
    if (lines.size() - line_begin + word.size() >= kLineWidth) {
      line_begin = lines.size() + 1;
      lines += '\n' + std::string(indent + 2, ' ');
    } else if (lines.size() > indent) {
      lines += ' ';
    }
    lines += printable(word);
  }
  return lines + '\n';
}

std::string paragraphs(std::span<const std::string> texts) {
  std::string lines;
  for (const std::string& text : texts) {
    lines += paragraph(text);
  }
  return lines;
}

std::string emulated_line(bool emulated) { return emulated ? paragraph(kEmulated, 0) : ""; }

std::string table_text(std::string_view title, const std::optional<Table>& table) {
  return table ? fmt::format("\n{}\n{}", title, table->text()) : "";
}

std::string list_text(std::string_view title, std::span<const std::string> items) {
  std::string text = items.empty() ? "" : fmt::format("\n{}\n", title);
  for (const std::string& item : items) {
    text += paragraph("- " + item);
  }
  return text;
}

}  // namespace crosstalk::analysis
