#include "analysis/prose.h"

#include <fmt/core.h>

#include "core/text.h"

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

std::string title_of(const Finding& finding) {
  return std::string(name_of(finding.code)) +
         (finding.where.empty() ? "" : " on " + list_briefly(finding.where));
}

std::string in_plain_words(const Finding& finding) {
  return std::string(info_of(finding.code).title) +
         (finding.where.empty() ? "" : " at " + list_briefly(finding.where));
}

std::string emulated_line(bool emulated) { return emulated ? paragraph(kEmulated, 0) : ""; }

std::string grid_text(std::string_view title, const std::optional<Grid>& grid) {
  return grid ? fmt::format("\n{}\n{}", title, grid->text()) : "";
}

std::string list_text(std::string_view title, std::span<const std::string> items) {
  std::string text = items.empty() ? "" : fmt::format("\n{}\n", title);
  for (const std::string& item : items) {
    text += paragraph("- " + item);
  }
  return text;
}

std::string findings_text(std::span<const Finding> findings) {
  std::string text = findings.empty() ? "" : "\nFindings\n";
  for (const Finding& finding : findings) {
    text += paragraph(title_of(finding) + ": " + finding.evidence);
    text += paragraph("Advice: " + finding.advice, 4);
  }
  return text;
}

}  // namespace crosstalk::analysis
