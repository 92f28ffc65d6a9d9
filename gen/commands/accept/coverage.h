#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/flow_run.h"
#include "analysis/verdict/summary.h"
#include "gen/commands/accept/schedule.h"

// Tracks what an acceptance test has covered, so that its verdict can say what was not tested. Call
// `add` after each run, and `scope` at the end.

namespace crosstalk::accept {

class Coverage {
 public:
  // `setup` must outlive this object.
  explicit Coverage(const AcceptSetup& setup) : setup_(setup) {}

  void add(const TestRun& run, const analysis::Summary& summary);
  void add(const analysis::FlowRun& run);
  // Adds what the links stage did not test. Until then, no uplink counts as tested.
  void add_link_gaps(std::vector<analysis::NotTested> gaps) { link_gaps_ = std::move(gaps); }
  analysis::Scope scope(std::span<const analysis::StageResult> finished) const;

 private:
  std::vector<analysis::NotTested> link_gaps() const;

  const AcceptSetup& setup_;
  // These NICs had no CRC counter that covered the whole load on their links, in some run.
  std::set<std::string> without_error_counters_;
  std::optional<std::vector<analysis::NotTested>> link_gaps_;
};

}  // namespace crosstalk::accept
