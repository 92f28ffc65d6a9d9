#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/finding_codes.h"
#include "analysis/stats/series.h"
#include "core/util/error.h"

namespace crosstalk::analysis {

class AnalysisContext;

// A problem that the evidence shows. `evidence` and `advice` are for people: code decides only
// from the other fields.
struct Finding {
  FindingCode code{};
  std::vector<std::string> where;  // The hosts or ports at fault, not those that suffer.
  std::string evidence;
  std::string advice;
  double weight = 0;                    // Ranks those of one code.
  std::optional<std::size_t> workload;  // The one that it is about, by its place in the plan.
  std::optional<PhaseKind> phase;       // The phases that showed it, if only one kind did.
  std::string setting;                  // The KEY=VALUE that the advice suggests for --set, if any.
};

Finding finding_for(FindingCode code, std::vector<std::string> where, const Problem& problem);

class Diagnosis {
 public:
  // A cause in the fabric is told once for each place, by its weightiest evidence.
  void add(Finding finding);
  void lack(const std::string& evidence);

  bool has(FindingCode code) const;
  bool blames(FindingCode code, const std::string& place) const;

  // First what makes the figures doubtful; then faults; then their effects; then the generator.
  std::vector<Finding> ranked() const;
  // What would decide the questions that are still open.
  const std::vector<std::string>& missing_evidence() const { return missing_; }

 private:
  std::vector<Finding> findings_;
  std::vector<std::string> missing_;
};

Diagnosis diagnose(const AnalysisContext& evidence);

}  // namespace crosstalk::analysis
