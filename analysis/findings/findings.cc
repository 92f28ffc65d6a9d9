#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/causes.h"

namespace crosstalk::analysis {
namespace {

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

void Diagnosis::add(Finding finding) {
  const auto outweighs = [](const Finding& one, const Finding& other) {
    return covers(one, other) && (one.weight >= other.weight || !covers(other, one));
  };
  if (std::ranges::none_of(findings_,
                           [&](const Finding& held) { return outweighs(held, finding); })) {
    std::erase_if(findings_, [&](const Finding& held) { return outweighs(finding, held); });
    findings_.push_back(std::move(finding));
  }
}

void Diagnosis::lack(const std::string& evidence) {
  if (std::ranges::count(missing_, evidence) == 0) {
    missing_.push_back(evidence);
  }
}

bool Diagnosis::has(FindingCode code) const {
  return std::ranges::count(findings_, code, &Finding::code) > 0;
}

bool Diagnosis::blames(FindingCode code, const std::string& place) const {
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
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    find_doubts_about(context, workload, diagnosis);
  }
  for (const auto find :
       {find_rates_above_ceiling, find_lost_rails, find_slow_links, find_pauses, find_faulty_paths,
        find_loss, find_congestion_control_off, find_collisions, find_lagging_links,
        find_contention, find_missing_evidence}) {
    find(context, diagnosis);
  }
  return diagnosis;
}

}  // namespace crosstalk::analysis
