#pragma once

#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/flows/flow.h"

// The `links` stage, which loads every host link and every uplink to its full rate in both
// directions, and names those that are slow, lossy, missing or miswired.
//
//   identify          completes what discovery found
//   missing_links     compares that with what should be there
//   link_search       loads the links, with rounds from round_planner
//   link_blame        names the bad ones
//   counted_uplinks   takes the place of those two for uplinks, where flows cannot be steered
//
// All of it reaches the network only through a FlowRunner.

namespace crosstalk::accept {

struct LinksOutcome {
  analysis::Verdict verdict = analysis::Verdict::none;
  std::string note;
  std::vector<analysis::TestResult> results;
  std::vector<analysis::Finding> findings;
  std::vector<analysis::LinkResult> links;
  std::vector<analysis::NotTested> not_tested;
};

// Also marks the bad NICs and uplinks in `setup`, so that later stages avoid them.
LinksOutcome test_links(AcceptSetup& setup, FlowRunner& runner);

// Every known link without a verdict, for a test whose `links` stage did not finish.
std::vector<analysis::LinkResult> untested_links(const AcceptSetup& setup);

}  // namespace crosstalk::accept
