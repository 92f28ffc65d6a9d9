#include "analysis/findings/finding_codes.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "analysis/format/text_format.h"
#include "support/generated_file.h"

// Generates the manual's page of finding codes from the table in finding_codes.h.

namespace crosstalk::analysis {
namespace {

constexpr std::string_view kFindingCodesIntroduction = R"(# Finding codes

`scripts/update-docs` generates this page from `analysis/findings/finding_codes.h`.

Findings are reported in the order of this page. [Findings](findings.md) explains their fields and how
they are made. A finding often gives more specific advice than the usual advice below. In
[`accept`](../guides/accept-a-fabric.md), every finding fails the fabric.

Two words have exact meanings here:

- A link is **paused** if PFC stops it for 1% of the time or, where a NIC counts no time, with 100
  pause frames a second. Below 100 Gb/s that number falls with the link's speed, down to two.
- A workload is **slowed** if it takes 1.2 times as long as alone, and 1.1 times as long in every
  round. That is measured at the mean, or else during bursts, over five samples or more.

| Rank | Code | Title |
|--:|---|---|
)";

std::string finding_codes_page() {
  std::string index(kFindingCodesIntroduction);
  std::string sections;
  for (int rank = 1; const FindingInfo& info : kFindings) {
    index += fmt::format("| {0} | [`{1}`](#{1}) | {2} |\n", rank++, info.name, info.title);
    sections += fmt::format("\n## `{}`\n\n", info.name);
    sections += paragraph(fmt::format("- **Meaning:** {}", info.meaning), 0);
    if (!info.where.empty()) {
      sections += paragraph(fmt::format("- **Where:** {}", info.where), 0);
    }
    sections += paragraph(fmt::format("- **Usual advice:** {}.", info.advice), 0);
  }
  return index + sections;
}

TEST(Reference, FindingCodes) {
  test::expect_file_is_current("docs/reference/finding-codes.md", finding_codes_page());
}

TEST(FindingCodes, EachHasATitleAMeaningAndAdvice) {
  for (const FindingInfo& info : kFindings) {
    EXPECT_FALSE(info.title.empty() || info.meaning.empty() || info.advice.empty()) << info.name;
  }
}

}  // namespace
}  // namespace crosstalk::analysis
