#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/store/store.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/flow_run.h"
#include "analysis/studies/budget/budget.h"
#include "analysis/studies/compare/comparison.h"
#include "analysis/studies/compare/run_metadata.h"
#include "analysis/studies/matrix/matrix.h"
#include "analysis/studies/sweep/sweep.h"
#include "analysis/studies/trend/trend.h"

// The HTML report of each command. Each `page_of` returns a complete, self-contained file.

namespace crosstalk::analysis {

std::string page_of(const StoredRun& run, const Summary& summary);
// The pages of an acceptance test's runs, which link back to the page in the folder above theirs.
// `judged` holds the results that came from the run, and may be empty.
std::string page_of(const StoredRun& run, const Summary& summary,
                    std::span<const TestResult> judged);
std::string page_of(const FlowRun& run, std::span<const TestResult> judged);
std::string page_of(const Comparison& comparison);
std::string page_of(const Acceptance& acceptance);
std::string page_of(const Budget& budget, const std::string& command);
std::string page_of(const SweepReport& report, const std::string& started_at,
                    const std::string& command);
std::string page_of(const Matrix& matrix, std::span<const Comparison> with_first = {});
std::string page_of(const Trend& trend);

// Lists each setting's values, with the hosts or ports that have each value. There is no table if
// there are no items.
std::optional<Table> inventory_table(std::span<const MetadataItem> items);

}  // namespace crosstalk::analysis
