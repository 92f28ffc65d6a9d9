#include "analysis/findings/finding_text.h"

#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::analysis {

std::string title_of(const Finding& finding) {
  return std::string(name_of(finding.code)) +
         (finding.where.empty() ? "" : " on " + list_briefly(finding.where));
}

std::string title_in_words(const Finding& finding) {
  return std::string(info_of(finding.code).title) +
         (finding.where.empty() ? "" : " at " + list_briefly(finding.where));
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
