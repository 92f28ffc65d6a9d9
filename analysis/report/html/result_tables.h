#pragma once

#include <span>
#include <string_view>

#include "analysis/report/html/page.h"
#include "analysis/studies/accept/acceptance.h"

// Shows an acceptance test's results on its own page, and on the pages of its runs.

namespace crosstalk::analysis {

// Adds a table of the worst results, with both tries of each and links to their runs. `base` leads
// from the page to the acceptance test's folder.
void add_results_table(std::vector<const TestResult*> results, std::string_view base, Page& page);

// Opens the page of one run: a link back to the acceptance test, the worst verdict among `judged`,
// and those results with their limits.
void add_judgement(std::span<const TestResult> judged, Page& page);

}  // namespace crosstalk::analysis
