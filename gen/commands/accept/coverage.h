#pragma once

#include <map>
#include <set>

#include "gen/commands/accept/steps.h"

// The scope of an acceptance test, gathered from its orders and from each of its runs.

namespace crosstalk::accept {

class Coverage {
 public:
  // `leaves` is how many the NICs were found to be on.
  explicit Coverage(std::size_t leaves) : leaves_(leaves) {}

  void add(const TestRun& step, const analysis::Summary& summary);
  analysis::Scope scope(const AcceptSetup& setup,
                        std::span<const analysis::StageResult> finished) const;

 private:
  std::size_t leaves_;
  std::set<std::string> runs_;
  std::set<std::size_t> loaded_;     // This and the next are places on the bench.
  std::set<std::size_t> unwatched_;  // In some run, no CRC counter of its link covered the load.
  std::map<std::string, std::uint32_t> nics_by_host_;  // As the agents count them.
  std::vector<analysis::NotTested> of_contests_;
};

}  // namespace crosstalk::accept
