#pragma once

#include "core/plan/plan.h"

// Sets what a collective's spec leaves to its size and its links: the algorithm and protocol if
// they are "auto", and the default numbers of channels and queue pairs.

namespace crosstalk {

// Call it whenever the size, the ranks or the link rate have changed. It leaves a job alone, which
// chooses for each of its operations.
void choose_algorithm(WorkloadPlan& collective);

// Returns the spec for the ranks' ports.
CollectiveSpec fitted_to_links(WorkloadPlan collective);

}  // namespace crosstalk
