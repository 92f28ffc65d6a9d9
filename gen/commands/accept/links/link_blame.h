#pragma once

#include <map>
#include <vector>

#include "gen/commands/accept/links/link_search.h"

// Finds the fewest links that explain a search's misses, and describes them as findings.
//
// A trial that failed twice is explained by one of its suspects. A link that is some trial's only
// suspect is certainly bad. For the other failures, the link that explains the most is taken first,
// together with the other suspects of those trials, which cannot be told from it.
//
// A miss that has no suspect left did not last. It is put down to a bad link if its
// acknowledgements may have crossed one. Otherwise it is a fault that comes and goes.

namespace crosstalk::accept {

struct LinkBlame {
  std::vector<analysis::Finding> findings;    // The worst link comes first.
  std::vector<analysis::TestResult> results;  // One for each trial.
  // The directions that failed, or whose trials were inconclusive.
  std::map<DirectedLink, analysis::DirectionResult> directions;
};

LinkBlame blame_links(const AcceptSetup& setup, const LinkSearch& search);

}  // namespace crosstalk::accept
