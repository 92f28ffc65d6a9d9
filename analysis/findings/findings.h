#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/finding_codes.h"
#include "analysis/stats/series.h"
#include "core/util/error.h"

// Findings explain a run's results: what is wrong, where, and what to do about it. `diagnose` runs
// the functions in detectors.h, and each adds what it finds to a Diagnosis.

namespace crosstalk::analysis {

class AnalysisContext;

// A problem that the evidence shows. The sentences are only for people: code makes its decisions
// from the other fields.
struct Finding {
  FindingCode code{};
  std::vector<std::string> where;  // The hosts or ports at fault, not those that suffer from it.
  std::string evidence;
  std::string advice;
  double weight = 0;                    // Among findings of one code, a higher weight ranks first.
  std::optional<std::size_t> workload;  // The plan's index of the workload that it is about.
  std::optional<PhaseKind> phase;       // The kind of phase that showed it, if only one did.
  std::string setting;                  // The KEY=VALUE that the advice suggests for --set, if any.

  // The remaining fields are optional. Only the terminal and the page show them.

  // The label that `evidence` starts with, such as "etl alone". Findings whose evidence differs
  // only in this label are shown as one.
  std::string label;
  // The problem in one clause, for the verdict's first line. If empty, the code's title is used.
  std::string headline;
  // How PFC pauses travelled from the congested port: "s2/swp3 -> s1/swp9 -> h1, h2".
  std::string pause_chain;
  // In an acceptance test, the folders of the runs that show the problem. accept.json has them too.
  std::vector<std::string> runs;
};

// Makes a finding whose evidence and advice are the problem's cause and remedy.
Finding finding_for(FindingCode code, std::vector<std::string> where, const Problem& problem);
Finding finding_with_usual_advice(FindingCode code, std::vector<std::string> where,
                                  std::string evidence);

// The advice for a link that corrupts or loses packets.
inline constexpr std::string_view kReplaceCable =
    "clean or replace the cable and its optics, and check that both ends use the same FEC";

// Collects findings, and notes on evidence that was missing.
class Diagnosis {
 public:
  // A finding without advice gets its code's usual advice. If the code is `once_per_place`, only
  // the strongest finding about each place is kept.
  void add(Finding finding);
  // Records which counter or setting would answer an open question. Duplicates are dropped.
  void note_missing_evidence(const std::string& note);

  bool has(FindingCode code) const;
  bool has_at(FindingCode code, const std::string& place) const;

  // The findings in the order of their codes, and then by falling weight.
  std::vector<Finding> ranked() const;
  const std::vector<std::string>& missing_evidence() const { return missing_evidence_; }

 private:
  std::vector<Finding> findings_;
  std::vector<std::string> missing_evidence_;
};

Diagnosis diagnose(const AnalysisContext& context);

}  // namespace crosstalk::analysis
