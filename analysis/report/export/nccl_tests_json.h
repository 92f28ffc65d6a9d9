#pragma once

#include "analysis/studies/sweep/sweep.h"

// Writes a sweep as the file of nccl-tests' -J flag, in version 1 of its format.

namespace crosstalk::analysis {

struct SweepInvocation {
  std::string started_at;
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // Each is NAME=VALUE.
};

std::string nccl_tests_json(const SweepReport& report, const SweepInvocation& invocation);

}  // namespace crosstalk::analysis
