#pragma once

#include <string>
#include <vector>

#include "analysis/measurement.h"

namespace crosstalk::analysis {

struct Finding {
  std::string code;
  std::vector<std::string> where;  // The hosts or ports at fault, not those that suffer.
  std::string evidence;
  std::string advice;
};

// What a reader must know before trusting a workload's figures, gravest first.
std::vector<Finding> findings_of(const Plan& plan, const WorkloadPlan& workload,
                                 const WorkloadSeries& series);

}  // namespace crosstalk::analysis
