#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/verdict/summary.h"
#include "gen/commands/accept/schedule.h"

// Tracks what an acceptance test has covered, so that its verdict can say what was not tested. Call
// `add` after each run, and `scope` at the end.

namespace crosstalk::accept {

class Coverage {
 public:
  // `leaf_count` is the number of leaf switches that the NICs were found on.
  explicit Coverage(std::size_t leaf_count) : leaf_count_(leaf_count) {}

  void add(const TestRun& run, const analysis::Summary& summary);
  analysis::Scope scope(const AcceptSetup& setup,
                        std::span<const analysis::StageResult> finished) const;

 private:
  std::size_t leaf_count_;
  std::set<std::string> run_names_;
  std::set<std::size_t> loaded_;  // The NICs that carried load, as indexes into the setup.
  // The NICs whose links, in some run, had no CRC counter that covered the whole load.
  std::set<std::size_t> without_error_counters_;
  std::map<std::string, std::uint32_t> nic_counts_;  // By host name, as the agents report them.
  std::vector<analysis::NotTested> interference_gaps_;
};

}  // namespace crosstalk::accept
