#pragma once

#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/store/run.h"

namespace crosstalk::analysis {

// Returns the wrong_class findings that one phase shows, so that a user can stop a run early.
std::vector<Finding> wrong_classes_in(const Plan& plan, const PhaseRecord& record);

}  // namespace crosstalk::analysis
