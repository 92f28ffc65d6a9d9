#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/studies/doctor/preflight.h"

// Finds the faults in ports' IP addresses that would otherwise look like a broken cable, often on
// another host: a missing, duplicate or wrongly chosen address, and ARP flux.

namespace crosstalk::analysis {

struct PortProblem {
  const PreflightRow* row = nullptr;
  Problem problem;
};

// `has_failed_path` says whether any path from or to a port failed. Each port has one problem at
// most.
std::vector<PortProblem> find_address_problems(
    std::span<const PreflightRow> rows,
    const std::function<bool(const PreflightRow&)>& has_failed_path);

}  // namespace crosstalk::analysis
