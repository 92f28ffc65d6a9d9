#pragma once

#include <set>
#include <string>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/link_coverage.h"

// Looks up the findings of one acceptance test in another, for --retest and for `compare`.
// Findings are matched by their places, because one fault can show under different codes.

namespace crosstalk::analysis {

// The test must outlive this index of it.
class FindingIndex {
 public:
  explicit FindingIndex(const Acceptance& acceptance);

  // Whether this test has a finding at any, or at all, of the places of another test's finding.
  bool has_any_of(const Finding& finding) const;
  bool has_all_of(const Finding& finding) const;
  // Whether this test shows that an earlier finding is gone. It is not enough that the finding is
  // absent, because its links may not have been tested again.
  bool shows_gone(const Finding& finding) const;
  const LinkIndex& links() const { return links_; }

 private:
  LinkIndex links_;
  std::set<std::string> places_;
  std::set<FindingCode> codes_without_place_;
  std::set<std::string> left_out_;
  bool complete_;
  bool tested_links_;
  bool every_stage_decided_ = true;
};

// Says what the test before --retest found, and whether it is gone. Empty without --retest.
Sentences earlier_test_sentences(const Acceptance& acceptance);

}  // namespace crosstalk::analysis
