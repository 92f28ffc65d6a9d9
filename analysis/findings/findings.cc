#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/detectors.h"

namespace crosstalk::analysis {
namespace {

// Whether `one` is about the same problem as `other`, and names all of its places.
bool covers(const Finding& one, const Finding& other) {
  return one.code == other.code && info_of(one.code).once_per_place &&
         std::ranges::all_of(other.where, [&](const std::string& place) {
           return std::ranges::count(one.where, place) > 0;
         });
}

}  // namespace

Finding finding_for(FindingCode code, std::vector<std::string> where, const Problem& problem) {
  return {code, std::move(where), problem.cause, problem.remedy};
}

Finding finding_with_usual_advice(FindingCode code, std::vector<std::string> where,
                                  std::string evidence) {
  return {code, std::move(where), std::move(evidence), std::string(info_of(code).advice)};
}

void Diagnosis::add(Finding finding) {
  if (finding.advice.empty()) {
    finding.advice = info_of(finding.code).advice;
  }
  // A finding replaces one that names fewer places, or the same places with no more weight.
  const auto replaces = [](const Finding& one, const Finding& other) {
    return covers(one, other) && (one.weight >= other.weight || !covers(other, one));
  };
  if (std::ranges::none_of(findings_,
                           [&](const Finding& known) { return replaces(known, finding); })) {
    std::erase_if(findings_, [&](const Finding& known) { return replaces(finding, known); });
    findings_.push_back(std::move(finding));
  }
}

void Diagnosis::note_missing_evidence(const std::string& note) {
  if (std::ranges::count(missing_evidence_, note) == 0) {
    missing_evidence_.push_back(note);
  }
}

bool Diagnosis::has(FindingCode code) const {
  return std::ranges::count(findings_, code, &Finding::code) > 0;
}

bool Diagnosis::has_at(FindingCode code, const std::string& place) const {
  return std::ranges::any_of(findings_, [&](const Finding& finding) {
    return finding.code == code && std::ranges::count(finding.where, place) > 0;
  });
}

std::vector<Finding> Diagnosis::ranked() const {
  std::vector<Finding> findings = findings_;
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair{finding.code, -finding.weight};
  });
  return findings;
}

Diagnosis diagnose(const AnalysisContext& context) {
  Diagnosis diagnosis;
  for (const auto detect : kRunDetectors) {
    detect(context, diagnosis);
  }
  return diagnosis;
}

}  // namespace crosstalk::analysis
