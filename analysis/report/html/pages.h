#pragma once

#include <string>

#include "analysis/acceptance.h"
#include "analysis/budget.h"
#include "analysis/comparison.h"
#include "analysis/facts.h"
#include "analysis/store.h"
#include "analysis/sweep.h"

// Each gives a whole HTML file.

namespace crosstalk::analysis {

std::string page_of(const StoredRun& run, const Summary& summary);
std::string page_of(const Comparison& comparison);
std::string page_of(const Acceptance& acceptance);
std::string page_of(const Budget& budget, const std::string& command);
std::string page_of(const SweepReport& report);

// Each value once, with the places that have it. None without facts.
std::optional<Grid> inventory_grid(std::span<const Fact> facts);

}  // namespace crosstalk::analysis
