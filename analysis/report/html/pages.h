#pragma once

#include <string>

#include "analysis/store/store.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/budget/budget.h"
#include "analysis/studies/compare/comparison.h"
#include "analysis/studies/compare/run_metadata.h"
#include "analysis/studies/sweep/sweep.h"

// Each gives a whole HTML file.

namespace crosstalk::analysis {

std::string page_of(const StoredRun& run, const Summary& summary);
std::string page_of(const Comparison& comparison);
std::string page_of(const Acceptance& acceptance);
std::string page_of(const Budget& budget, const std::string& command);
std::string page_of(const SweepReport& report);

// Each value once, with the places that have it. None without facts.
std::optional<Table> inventory_table(std::span<const MetadataItem> facts);

}  // namespace crosstalk::analysis
