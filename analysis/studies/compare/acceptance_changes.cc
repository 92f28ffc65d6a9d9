#include "analysis/studies/compare/acceptance_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/finding_text.h"
#include "analysis/studies/accept/finding_changes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// Whether `one` has all the stages of `other`, and tests them in the same way.
bool has_the_stages_of(const Acceptance& one, const Acceptance& other) {
  return one.fabric.links.empty() == other.fabric.links.empty() &&
         std::ranges::all_of(other.stages, [&](const StageResult& stage) {
           return std::ranges::count(one.stages, stage.name, &StageResult::name) > 0;
         });
}

// Whether a finding of the second test shows a change, and not just a more thorough test.
bool shows_a_change(const Finding& finding, const LinkIndex& before, const LinkIndex& after,
                    bool same_stages) {
  bool was_covered = same_stages;
  for (const std::string& place : finding.where) {
    const LinkResult* was = before.find(place);
    const LinkResult* is = after.find(place);
    if (was == nullptr || is == nullptr || is->verdict() != Verdict::fail) {
      continue;
    }
    if (was->verdict() == Verdict::pass) {
      return true;
    }
    was_covered &= was->was_tested();
  }
  return was_covered;
}

std::vector<MetadataItem> link_metadata(const FabricResults& fabric) {
  std::vector<MetadataItem> items;
  for (const LinkResult& link : fabric.links) {
    const std::string name = link.name();
    const std::optional<BitRate> speed = link.speed;
    items.push_back({"link verdict", name, state_name(link)});
    items.push_back({"link speed", name, speed ? format_rate(*speed) : ""});
    items.push_back({"switch port", name, link.switch_port});
    if (!link.is_uplink) {
      items.push_back({"leaf", name, link.upper});
    }
  }
  return items;
}

}  // namespace

void apply_fault_changes(const Acceptance& before, const Acceptance& after,
                         Comparison& comparison) {
  const FindingIndex first(before);
  const FindingIndex second(after);
  Sentences gone;
  for (const Finding& finding : before.findings) {
    // A test that was not repeated in the same way cannot show that a fault was fixed.
    if (comparison.warnings.empty() && second.shows_gone(finding)) {
      gone.push_back(title_of(finding));
    }
  }
  const bool same_stages = has_the_stages_of(before, after);
  Sentences added;
  Sentences untested_before;
  for (const Finding& finding : after.findings) {
    if (!first.has_all_of(finding)) {
      const bool changed = shows_a_change(finding, first.links(), second.links(), same_stages);
      (changed ? added : untested_before).push_back(title_of(finding));
    }
  }
  const auto settle = [&](Change change, std::string_view label, const Sentences& titles) {
    if (!titles.empty()) {
      comparison.verdict = std::max(comparison.verdict, change);
      comparison.reasons.insert(comparison.reasons.begin(),
                                fmt::format("{}: {}.", label, list_briefly(titles)));
    }
  };
  settle(Change::inconclusive,
         "Found only by the second test, but the first did not test this in the same way",
         untested_before);
  settle(Change::better, "No longer found", gone);
  settle(Change::worse, "Newly found", added);
}

bool measured_differently(TestKind test, const Acceptance& before, const Acceptance& after) {
  using enum TestKind;
  return before.fabric.links.empty() != after.fabric.links.empty() &&
         std::ranges::count(std::array{bisection, incast, tcp_outside, tcp_inside}, test) > 0;
}

std::vector<Difference> link_differences(const FabricResults& before, const FabricResults& after) {
  return differences_between(link_metadata(before), link_metadata(after));
}

}  // namespace crosstalk::analysis
