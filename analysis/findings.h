#pragma once

#include <string>
#include <vector>

#include "analysis/headroom.h"

namespace crosstalk::analysis {

struct Finding {
  std::string code;
  std::vector<std::string> where;  // The hosts or ports at fault, not those that suffer.
  std::string evidence;
  std::string advice;
};

// What a reader must know before trusting a workload's figures, gravest first.
std::vector<Finding> findings_of(const Plan& plan, std::span<const WorkloadSeries> series,
                                 std::size_t workload);

}  // namespace crosstalk::analysis
