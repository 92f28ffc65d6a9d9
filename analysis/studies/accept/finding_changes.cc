#include "analysis/studies/accept/finding_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/finding_text.h"
#include "core/util/text.h"

namespace crosstalk::analysis {

FindingIndex::FindingIndex(const Acceptance& acceptance)
    : links_(acceptance.fabric),
      complete_(acceptance.state == RunState::complete),
      tested_links_(std::ranges::any_of(acceptance.fabric.links, &LinkResult::was_tested)) {
  for (const Finding& finding : acceptance.findings) {
    places_.insert(finding.where.begin(), finding.where.end());
    if (finding.where.empty()) {
      codes_without_place_.insert(finding.code);
    }
  }
  for (const StageResult& stage : acceptance.stages) {
    left_out_.insert(stage.left_out.begin(), stage.left_out.end());
    every_stage_decided_ &= stage.verdict != Verdict::inconclusive;
  }
}

bool FindingIndex::has_any_of(const Finding& finding) const {
  return finding.where.empty() ? codes_without_place_.contains(finding.code)
                               : std::ranges::any_of(finding.where, [&](const std::string& place) {
                                   return places_.contains(place);
                                 });
}

bool FindingIndex::has_all_of(const Finding& finding) const {
  return has_any_of(finding) && std::ranges::all_of(finding.where, [&](const std::string& place) {
           return places_.contains(place);
         });
}

bool FindingIndex::shows_gone(const Finding& finding) const {
  if (!complete_ || has_any_of(finding)) {
    return false;
  }
  bool only_uplinks = !finding.where.empty();
  for (const std::string& place : finding.where) {
    const LinkResult* link = links_.find(place);
    const bool is_uplink = link != nullptr && link->is_uplink;
    // A test without the links stage judges a NIC by its other stages.
    const bool must_pass = is_uplink || (link != nullptr && tested_links_);
    if (left_out_.contains(place) || (must_pass && link->verdict() != Verdict::pass)) {
      return false;
    }
    only_uplinks &= is_uplink;
  }
  // A finding without a place may have come from the NICs that were left out.
  return only_uplinks || (every_stage_decided_ && (!finding.where.empty() || left_out_.empty()));
}

Sentences earlier_test_sentences(const Acceptance& acceptance) {
  const std::optional<EarlierTest>& earlier = acceptance.earlier;
  if (!earlier) {
    return {};
  }
  Sentences sentences{fmt::format(
      "This result continues the test of {} in {}, which had {}.", earlier->started_at,
      earlier->folder,
      earlier->findings.empty() ? "no finding" : count_of(earlier->findings.size(), "finding"))};
  const FindingIndex now(acceptance);
  Sentences gone;
  Sentences remaining;
  Sentences unknown;
  for (const Finding& finding : earlier->findings) {
    Sentences& absent = now.shows_gone(finding) ? gone : unknown;
    (now.has_any_of(finding) ? remaining : absent).push_back(title_in_words(finding));
  }
  for (const auto& [titles, label] : {std::pair{&gone, "Found then, and now gone"},
                                      {&remaining, "Found then, and still at fault"},
                                      {&unknown, "Found then, and not yet shown to be gone"}}) {
    if (!titles->empty()) {
      sentences.push_back(fmt::format("{}: {}.", label, list_briefly(*titles)));
    }
  }
  return sentences;
}

}  // namespace crosstalk::analysis
