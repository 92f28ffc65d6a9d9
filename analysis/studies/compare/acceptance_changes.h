#pragma once

#include <vector>

#include "analysis/studies/compare/comparison.h"

// The parts of a comparison that only acceptance tests have: their findings and their links.

namespace crosstalk::analysis {

// Lets new and fixed faults decide the verdict. One bad link among hundreds hardly moves an
// average, but each fault was confirmed by a retest. The comparison's warnings must be complete.
void apply_fault_changes(const Acceptance& before, const Acceptance& after, Comparison& comparison);

// Whether the results of this kind have different meanings in the two tests. A test that has no
// list of links left the paths of its flows to chance, and shared ports in other ways.
bool measured_differently(TestKind test, const Acceptance& before, const Acceptance& after);

// The links in both tests whose verdict, speed, leaf or port differs.
std::vector<Difference> link_differences(const FabricResults& before, const FabricResults& after);

}  // namespace crosstalk::analysis
